"""What the peer_*.py scripts share. Each runs in its peer's own environment.

A script reads a `Load` and then `Request`s as lines of JSON, and answers each with a line.
"""

import ctypes
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

Tokens = list[int]


@dataclass(frozen=True)
class Load:
    model: str  # in the peer's own format
    threads: int
    is_tuned: bool  # otherwise the peer keeps its own defaults, as far as it can run with them
    longest_tokens: int  # of any sequence
    cache_bytes: int  # enough for any request, if the cache has a fixed size
    options: dict[str, Any]


@dataclass(frozen=True)
class Request:
    prompts: list[Tokens]
    prefix_tokens: int  # how many all prompts start with
    points: list[dict[str, float]]
    new_tokens: int
    options: dict[str, Any]
    patience_seconds: float  # after these the process ends by SIGALRM; 0 is for ever

    @property
    def prefix(self) -> Tokens:
        return self.prompts[0][: self.prefix_tokens]

    @property
    def beams(self) -> int:
        return int(self.points[0].get("num_beams", 1))

    @property
    def is_sampled(self) -> bool:
        return self.points[0].get("temperature", 0) > 0


class Peer(Protocol):
    version: str

    def prepare(self, request: Request) -> None:
        """Forgets the requests before this one, and sets aside its memory. This is not timed."""

    def generate(self, request: Request) -> list[Tokens]:
        """The new tokens of the first prompt under each point, then those of the second..."""


def reset_peak_memory() -> None:
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")


def peak_bytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def answer(peer: Peer, request: Request) -> dict[str, object]:
    peer.prepare(request)
    reset_peak_memory()
    signal.setitimer(signal.ITIMER_REAL, request.patience_seconds)
    start = time.perf_counter()
    outputs = peer.generate(request)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    return {"outputs": outputs, "seconds": seconds, "peak_bytes": peak_bytes()}


def serve(load: Callable[[Load], Peer]) -> None:
    # The peers log to standard output, so the answers have a descriptor of their own.
    with os.fdopen(int(sys.argv[1]), "w", buffering=1) as answers:
        peer = load(Load(**json.loads(sys.stdin.readline())))
        print(json.dumps({"version": peer.version}), file=answers)
        for line in sys.stdin:
            print(json.dumps(answer(peer, Request(**json.loads(line)))), file=answers)
