"""Compares concurrent direct requests with the same requests as a job, in alternating rounds.

Neither time includes loading the model. The status is 1 if the texts differ, or if the requests
reach less than 80% of the job's speed.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from daemon import run_sheaf
from http_daemon import HttpDaemon, serving

TARGET = 0.8
WORDS = "river stone market winter letter garden engine window doctor island music bridge"

Body = dict[str, Any]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float


def make_bodies(count: int, seed: int) -> list[Body]:
    """Each round has prompts of its own, since the daemon's worker keeps its cache."""
    draw = random.Random(seed)
    return [
        {
            "prompt": " ".join(draw.choices(WORDS.split(), k=draw.randint(4, 28))),
            "max_tokens": draw.randint(4, 44),
            "ignore_eos": True,
            "temperature": 1,
            "seed": number,
        }
        for number in range(count)
    ]


def measure(work: Callable[[], object], read_cpu_seconds: Callable[[], float]) -> Cost:
    began, cpu_before = time.perf_counter(), read_cpu_seconds()
    work()
    return Cost(time.perf_counter() - began, read_cpu_seconds() - cpu_before)


def tree_cpu_seconds(pid: int) -> float:
    """Of a process and its children, while they run."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rsplit(")", 1)[1].split()
        except OSError:
            continue
        if pid in (int(path.parent.name), int(fields[1])):
            ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def run_whole_job(model: str, bodies: list[Body], out: Path) -> Cost:
    prompts = out.with_suffix(".jsonl")
    lines = [
        {"custom_id": str(number), "method": "POST", "url": "/v1/completions", "body": body}
        for number, body in enumerate(bodies)
    ]
    prompts.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return measure(
        lambda: run_sheaf("run", "--model", model, "--prompts", prompts, "--out", out),
        lambda: os.times().children_user + os.times().children_system,
    )


def run_as_job(model: str, bodies: list[Body], folder: Path) -> tuple[Cost, list[str]]:
    """What a job of one token costs is taken off."""
    folder.mkdir()
    start = run_whole_job(model, [{"prompt": "a", "max_tokens": 1}], folder / "start")
    whole = run_whole_job(model, bodies, folder / "whole")

    lines = run_sheaf("export", folder / "whole", "--format", "openai").splitlines()
    texts = [json.loads(line)["response"]["body"]["choices"][0]["text"] for line in lines]
    return Cost(whole.seconds - start.seconds, whole.cpu_seconds - start.cpu_seconds), texts


def ask(daemon: HttpDaemon, body: Body) -> str:
    headers = {"Authorization": f"Bearer {daemon.token}"}
    request = Request(f"{daemon.url}/completions", json.dumps(body).encode(), headers)
    with urlopen(request) as response:
        return str(json.load(response)["choices"][0]["text"])


def run_directly(daemon: HttpDaemon, bodies: list[Body], clients: int) -> tuple[Cost, list[str]]:
    texts: list[str] = []
    with ThreadPoolExecutor(clients) as pool:
        cost = measure(
            lambda: texts.extend(pool.map(lambda body: ask(daemon, body), bodies)),
            lambda: tree_cpu_seconds(daemon.pid),
        )
    return cost, texts


def median_latency_ms(daemon: HttpDaemon) -> float:
    body = {"prompt": "a", "max_tokens": 1}
    costs = [measure(lambda: ask(daemon, body), float) for _ in range(21)]
    return 1000 * statistics.median(cost.seconds for cost in costs)


def compare(daemon: HttpDaemon, options: argparse.Namespace, folder: Path) -> float:
    """Returns the median of the requests' speed over the job's."""
    speeds = []
    for number in range(options.rounds):
        bodies = make_bodies(options.requests, number)
        job, job_texts = run_as_job(options.model, bodies, folder / f"round-{number}")
        direct, texts = run_directly(daemon, bodies, options.clients)
        if texts != job_texts:
            sys.exit("the direct answers differ from the job's")

        speeds.append(job.seconds / direct.seconds)
        print(
            f"{sum(body['max_tokens'] for body in bodies)} tokens:"
            f" job {job.seconds:.2f} s ({job.cpu_seconds:.2f} s of CPU),"
            f" direct {direct.seconds:.2f} s ({direct.cpu_seconds:.2f} s of CPU):"
            f" {speeds[-1]:.0%} of the speed, {job.cpu_seconds / direct.cpu_seconds:.0%} by CPU",
            flush=True,
        )
    return statistics.median(speeds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--requests", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, serving(options.model, Path(name)) as daemon:
        print(f"one request for one token, alone: {median_latency_ms(daemon):.1f} ms")
        speed = compare(daemon, options, Path(name))

    print(f"median: {speed:.0%} of the job's speed")
    return 0 if speed >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
