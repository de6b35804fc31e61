"""Running `sheaf run` on a workload, and reading what it says of itself."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from itertools import cycle
from pathlib import Path

from daemon import SHEAF, run_sheaf
from workloads import THREADS, Settings, Timing, Trial

GPT2 = "openai-community/gpt2"
SPEED_LINE = re.compile(r"generated (\d+) tokens in ([\d.]+) s .*start-up ([\d.]+) s")
PROFILE_LINE = re.compile(r"profile: (.*)")


def pull(model: str) -> Path:
    return Path(run_sheaf("pull", model).strip())


def write_rows(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def run_measured(command: list[str]) -> tuple[str, int]:
    """Returns all that it printed, and the peak memory of its largest process."""
    with tempfile.TemporaryFile("w+") as printed:
        process = subprocess.Popen(command, stdout=printed, stderr=printed)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        output = printed.read()

    if process.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} failed:\n{output}")
    return output, usage.ru_maxrss * 1024


def setting_flags(points: list[Settings]) -> list[str]:
    """The points form a grid; a setting with several values in it is swept."""
    flags = []
    for name in points[0]:
        values = [str(value) for value in dict.fromkeys(point[name] for point in points)]
        prefix = f"--sweep={name}" if len(values) > 1 else f"--{name.replace('_', '-')}"
        flags.append(f"{prefix}={','.join(values)}")
    return flags


def read_profile(output: str) -> dict[str, float]:
    """There is one worker, so no name comes twice."""
    pairs = [pair.split("=") for line in PROFILE_LINE.findall(output) for pair in line.split()]
    return {name: float(value) for name, value in pairs}


def rows_of(trial: Trial) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = [{"prompt_token_ids": ids} for ids in trial.prompts]
    for row, adapter in zip(rows, cycle(trial.adapters), strict=False):
        row["settings"] = {"adapter": str(adapter)}
    return rows


def time_trial(trial: Trial, options: Mapping[str, object], program: Path = SHEAF) -> Timing:
    with tempfile.TemporaryDirectory() as scratch:
        prompts = Path(scratch, "prompts.jsonl")
        write_rows(prompts, rows_of(trial))

        flags: dict[str, object] = {
            "model": trial.model,
            "prompts": prompts,
            "out": Path(scratch, "job"),
            "threads": THREADS,
            "max_tokens": trial.workload.new_tokens,
            **options,
        }
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        words += setting_flags(trial.workload.points)
        output, peak_bytes = run_measured(
            [str(program), "run", "--ignore-eos", "--profile", *words]
        )

    speed = SPEED_LINE.search(output)
    assert speed is not None, output
    return Timing(int(speed[1]), float(speed[2]), float(speed[3]), peak_bytes, read_profile(output))
