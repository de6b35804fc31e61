"""Kills the daemon at random moments, and checks that no batch is lost or doubled.

The arguments are the program and an empty folder.
"""

import json
import random
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import openai

MODEL = Path(__file__).resolve().parents[2] / "tests/fixtures/models/tiny-gpt2"
BATCHES = 60
CLIENTS = 4
REQUESTS = 20
LIFETIMES_SECONDS = [0.05, 0.1, 0.2, 0.3, 0.5, 1.6]

Answer = TypeVar("Answer")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def kill_again_and_again(command: list[str], is_done: threading.Event) -> int:
    """Returns how often."""
    chance = random.Random(1)
    kills = 0
    while not is_done.is_set():
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
            time.sleep(chance.choice(LIFETIMES_SECONDS) * chance.uniform(0.5, 1.5))
            assert daemon.poll() is None, "the daemon ended by itself"
            daemon.kill()
        kills += 1
    return kills


def insist(call: Callable[[], Answer]) -> Answer:
    for _ in range(1000):
        try:
            return call()
        except openai.APIConnectionError:
            time.sleep(0.02)
    sys.exit("the daemon does not come back")


def run_batch(client: openai.OpenAI, number: int) -> None:
    """Every third is cancelled."""
    ids = [f"{number}-{i}" for i in range(REQUESTS)]
    requests = [{"custom_id": id, "url": "/v1/completions", "body": {"prompt": id}} for id in ids]
    content = "".join(json.dumps(request) + "\n" for request in requests).encode()

    file = insist(lambda: client.files.create(file=content, purpose="batch"))
    batch = insist(
        lambda: client.batches.create(
            input_file_id=file.id, endpoint="/v1/completions", completion_window="24h"
        )
    )
    expected = "completed"
    if number % 3 == 0:
        # It may have completed first.
        with suppress(openai.ConflictError):
            insist(lambda: client.batches.cancel(batch.id))
            expected = "cancelled"

    while (now := insist(lambda: client.batches.retrieve(batch.id))).status != expected:
        assert now.status in ("validating", "in_progress", "finalizing", "cancelling"), now
        time.sleep(0.05)

    def read(file_id: str | None) -> str:
        return insist(lambda: client.files.content(file_id).text) if file_id else ""

    lines = (read(now.output_file_id) + read(now.error_file_id)).splitlines()
    assert sorted(json.loads(line)["custom_id"] for line in lines) == sorted(ids)
    assert read(file.id).encode() == content


def main() -> None:
    sheaf, state = sys.argv[1], Path(sys.argv[2])
    port = free_port()
    token = subprocess.check_output([sheaf, "token", "ada", "--state", state], text=True).strip()
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=token, max_retries=0)
    serve = [sheaf, "serve", f"--state={state}", f"--http={port}", f"--http-model={MODEL}"]

    is_done = threading.Event()
    with ThreadPoolExecutor(1 + CLIENTS) as threads:
        kills = threads.submit(kill_again_and_again, [*serve, "--threads=1"], is_done)
        try:
            list(threads.map(lambda number: run_batch(client, number), range(BATCHES)))
            batches = insist(lambda: client.batches.list(limit=100)).data
        finally:
            is_done.set()

    jobs = list((state / "jobs").iterdir())
    print(f"kills: {len(batches)} batches and {len(jobs)} jobs after {kills.result()} kills")
    assert len(batches) == len(jobs) == BATCHES


if __name__ == "__main__":
    main()
