"""Running one workload on Sheaf or on a peer, each in a process of its own."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from workloads import Settings, Workload

HERE = Path(__file__).resolve().parent
SHEAF = HERE.parents[1] / "build" / "sheaf"
SPEED_LINE = re.compile(r"generated (\d+) tokens in ([\d.]+) s .*start-up ([\d.]+) s")


@dataclass(frozen=True)
class Trial:
    workload: Workload
    prompts: list[list[int]]
    model: Path
    threads: int


@dataclass(frozen=True)
class Timing:
    tokens: int
    seconds: float
    start_up_seconds: float
    peak_bytes: int

    @property
    def rate(self) -> float:
        return self.tokens / self.seconds


@dataclass(frozen=True)
class Engine:
    """`forms` are the ways to run it, by description; the benchmark keeps the fastest."""

    name: str
    is_peer: bool
    forms: dict[str, Callable[[Trial], Timing]]
    lacks: tuple[str, ...] = ()  # the workloads that it cannot run


def run_measured(command: list[str], stdin: str = "") -> tuple[str, int]:
    """Returns all that it printed, and the peak memory of its largest process."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as printed:
        given.write(stdin)
        given.seek(0)
        process = subprocess.Popen(command, stdin=given, stdout=printed, stderr=printed)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        output = printed.read()

    if process.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{output}")
    return output, usage.ru_maxrss * 1024


def setting_flags(points: list[Settings]) -> list[str]:
    """The points form a grid; a setting with several values in it is swept."""
    flags = []
    for name in points[0]:
        values = [str(value) for value in dict.fromkeys(point[name] for point in points)]
        prefix = f"--sweep={name}" if len(values) > 1 else f"--{name.replace('_', '-')}"
        flags.append(f"{prefix}={','.join(values)}")
    return flags


def run_sheaf(options: dict[str, object], trial: Trial) -> Timing:
    with tempfile.TemporaryDirectory() as scratch:
        prompts = Path(scratch, "prompts.jsonl")
        rows = [json.dumps({"prompt_token_ids": ids}) + "\n" for ids in trial.prompts]
        prompts.write_text("".join(rows), encoding="utf-8")

        flags: dict[str, object] = {
            "model": trial.model,
            "prompts": prompts,
            "out": Path(scratch, "job"),
            "threads": trial.threads,
            "max_tokens": trial.workload.new_tokens,
            **options,
        }
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        words += setting_flags(trial.workload.points)
        output, peak_bytes = run_measured([str(SHEAF), "run", "--ignore-eos", *words])

    speed = SPEED_LINE.search(output)
    assert speed is not None, output
    return Timing(int(speed[1]), float(speed[2]), float(speed[3]), peak_bytes)


def run_peer(script: str, options: dict[str, object], trial: Trial) -> Timing:
    request = {
        "model": str(trial.model),
        "prompts": trial.prompts,
        "new_tokens": trial.workload.new_tokens,
        "points": trial.workload.points,
        "threads": trial.threads,
        **options,
    }
    output, peak_bytes = run_measured([sys.executable, str(HERE / script)], json.dumps(request))
    answer = next(line for line in reversed(output.splitlines()) if line.startswith("{"))
    return Timing(**json.loads(answer), peak_bytes=peak_bytes)


def transformers_forms() -> dict[str, Callable[[Trial], Timing]]:
    return {
        f"batch {batch}, {cache} cache": partial(
            run_peer, "peer_transformers.py", {"batch": batch, "cache": cache}
        )
        for batch, cache in [(32, "dynamic"), (128, "dynamic"), (128, "static")]
    }


def sheaf_with(name: str, form: str, lacks: tuple[str, ...] = (), **options: object) -> Engine:
    return Engine(name, False, {form: partial(run_sheaf, options)}, lacks)


ENGINES = [
    sheaf_with("sheaf", "native"),
    sheaf_with("sheaf-openblas", "openblas", backend="openblas"),
    sheaf_with("sheaf-ngram", "3-grams", lacks=("beam",), draft_ngram=3),
    sheaf_with("sheaf-draft", "distilgpt2", lacks=("beam",), draft_model="distilbert/distilgpt2"),
    Engine("transformers", True, transformers_forms()),
]
