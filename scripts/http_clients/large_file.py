"""Uploads a batch of the given size in bytes, downloads it again, and has it made a job."""

import hashlib
import json
import sys
import time
from pathlib import Path

import openai


def write_requests(path: Path, size_bytes: int) -> tuple[int, bytes]:
    """Returns their number and their digest."""
    count = 0
    digest = hashlib.sha256()
    with path.open("wb") as file:
        while file.tell() < size_bytes:
            body = {"model": "small", "prompt": f"Text {count}: " + "some words " * 1000}
            request = {"custom_id": str(count), "url": "/v1/completions", "body": body}
            line = json.dumps(request).encode() + b"\n"
            file.write(line)
            digest.update(line)
            count += 1
    return count, digest.digest()


def main() -> None:
    client = openai.OpenAI(max_retries=0)
    path = Path("large.jsonl")
    count, sent = write_requests(path, int(sys.argv[1]))

    started = time.monotonic()
    with path.open("rb") as stream:
        file = client.files.create(file=stream, purpose="batch")
    upload_seconds = time.monotonic() - started
    path.unlink()

    received = hashlib.sha256()
    with client.files.with_streaming_response.content(file.id) as response:
        for piece in response.iter_bytes():
            received.update(piece)
    assert received.digest() == sent

    started = time.monotonic()
    batch = client.batches.create(
        input_file_id=file.id, endpoint="/v1/completions", completion_window="24h"
    )
    while batch.status == "validating":
        time.sleep(0.5)
        batch = client.batches.retrieve(batch.id)
    assert batch.request_counts and batch.request_counts.total == count, batch

    print(
        f"{file.bytes:,} bytes in {upload_seconds:.1f} s, and its {count:,} requests became a job "
        f"in {time.monotonic() - started:.0f} s"
    )


if __name__ == "__main__":
    main()
