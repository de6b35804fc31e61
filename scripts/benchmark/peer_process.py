"""A peer in a process of its own, which loads a model once and then runs many workloads."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from install import HERE, NO_REPORTS
from peer import Load, Request, Tokens
from workloads import THREADS, Timing, Trial

LOG_LINES_SHOWN = 25
EXIT_SECONDS = 10  # for a peer that has failed to say why

# Peers allocate their tensors anew in each step. Left as it is, malloc would return each large one
# to the kernel, and the next step would wait for fresh pages.
MALLOC_SETTINGS = ["mmap_max=0", f"trim_threshold={1 << 40}", "arena_max=1", "hugetlb=1"]
KEEP_MEMORY = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{each}" for each in MALLOC_SETTINGS)}


@dataclass(frozen=True)
class Launch:
    script: str
    model: Path
    options: dict[str, object]
    bytes_a_cache_element: int
    python: Path = Path(sys.executable)
    variables: dict[str, str] = field(default_factory=dict)
    is_tuned: bool = True


class OutOfPatienceError(Exception):
    pass


class PeerProcess:
    """It is stopped between requests, so that none of its threads spins in another's run."""

    def __init__(self, launch: Launch, longest_tokens: int, cache_elements: int) -> None:
        self.launch = launch
        tuning = KEEP_MEMORY if launch.is_tuned else {}
        started = time.perf_counter()
        reading, writing = os.pipe()
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [launch.python, HERE / launch.script, str(writing)],
            stdin=subprocess.PIPE,
            stdout=self.log,
            stderr=self.log,
            pass_fds=[writing],
            env=os.environ | NO_REPORTS | tuning | launch.variables,
            text=True,
        )
        os.close(writing)
        self.answers = os.fdopen(reading)

        cache_bytes = cache_elements * launch.bytes_a_cache_element
        load = Load(
            str(launch.model), THREADS, launch.is_tuned, longest_tokens, cache_bytes, launch.options
        )
        try:
            self.version = str(self.ask(load)["version"])
        except KeyboardInterrupt:
            self.close()  # nothing else knows of it yet
            raise
        self.start_up_seconds = time.perf_counter() - started

    def ask(self, message: Load | Request) -> Any:
        self.process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # then there is no answer either
            print(json.dumps(asdict(message)), file=self.process.stdin, flush=True)
        answer = self.answers.readline()
        if not answer:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(EXIT_SECONDS)
            self.close()
            if self.process.returncode == -signal.SIGALRM:
                raise OutOfPatienceError
            self.log.seek(0)
            log = "".join(self.log.readlines()[-LOG_LINES_SHOWN:])
            raise RuntimeError(f"its process ended with status {self.process.returncode}\n{log}")

        self.process.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def run(
        self, trial: Trial, options: dict[str, object], patience_seconds: float = 0
    ) -> tuple[Timing, list[Tokens]]:
        workload = trial.workload
        request = Request(
            trial.prompts,
            workload.prefix_tokens,
            workload.points,
            workload.new_tokens,
            options,
            patience_seconds,
        )
        answer = self.ask(request)
        tokens = sum(len(output) for output in answer["outputs"])
        timing = Timing(tokens, answer["seconds"], self.start_up_seconds, answer["peak_bytes"])
        return timing, answer["outputs"]

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
