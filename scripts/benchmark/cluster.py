"""Measures a real `sheaf serve`: its rate, its memory under strain, and what it costs workers."""

import argparse
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from daemon import MODELS, SHEAF, Daemon, kill, run_sheaf, wait_for

CONNECTIONS = 500
SMALL_BYTES = 500
LARGE_BYTES = 40_000
TINY_JOB = ["--model", MODELS / "tiny-gpt2", "--max-tokens", 64]
PAIR_ROWS = 256
PAIR_TOKENS = 64


def write_prompts(path: Path, rows: range) -> Path:
    with path.open("w") as file:
        for row in rows:
            file.write(f"{row}. Say in a few words what happened on that day, and to whom.\n")
    return path


def report(what: str, figure: str, target: str = "") -> None:
    print(f"| {what} | {figure} | {target} |", flush=True)


def start_load(daemon: Daemon, result_bytes: int) -> None:
    daemon.start_load(CONNECTIONS, result_bytes)
    wait_for(lambda: daemon.workers() == CONNECTIONS)


def measure_rate(folder: Path, options: argparse.Namespace) -> None:
    """One sample a row, which costs the most: each result needs its own row read, twice."""
    rows = 100_000 * (options.seconds + 2)
    prompts = write_prompts(folder / "prompts.txt", range(rows))

    with Daemon(folder) as daemon:
        start_load(daemon, SMALL_BYTES)
        job = daemon.submit(*TINY_JOB, "--prompts", prompts)

        def read_after_a_commit() -> tuple[int, float, float]:
            before = daemon.stored(job)
            wait_for(lambda: daemon.stored(job) > before or before == rows, 0.05)
            return daemon.stored(job), time.monotonic(), daemon.cpu_seconds()

        first = read_after_a_commit()
        time.sleep(options.seconds)
        last = read_after_a_commit()

        results, seconds, cpu_seconds = (b - a for a, b in zip(first, last, strict=True))
        what = f"{SMALL_BYTES}-byte results from {daemon.workers()} connections"
        report(f"{what}, stored a second", f"{results / seconds:,.0f}", "20,000")
        report("the same, per second of the coordinator's CPU", f"{results / cpu_seconds:,.0f}")
        report("the same, peak memory", f"{daemon.peak_megabytes():.0f} MB")


def measure_stall(folder: Path, options: argparse.Namespace) -> None:
    prompts = write_prompts(folder / "prompts.txt", range(1000))

    with Daemon(folder) as daemon:
        start_load(daemon, LARGE_BYTES)
        job = daemon.submit(*TINY_JOB, "--prompts", prompts, "--n", 1000)
        wait_for(lambda: daemon.stored(job) > 0)

        daemon.stall_flag.touch()
        time.sleep(3 * options.seconds)
        asked = time.monotonic()
        stored = daemon.stored(job)
        answer_seconds = time.monotonic() - asked
        workers = daemon.workers()

        daemon.stall_flag.unlink()
        wait_for(lambda: daemon.stored(job) > stored + 5000)
        what = f"{LARGE_BYTES // 1000} KB results, disk stalled for {3 * options.seconds} s"
        report(f"{what}: peak memory", f"{daemon.peak_megabytes():.0f} MB", "200 MB")
        report("the same, time to answer `status`", f"{answer_seconds:.2f} s")
        report("the same, workers still listed", f"{workers} of {CONNECTIONS}")


def measure_huge(folder: Path, options: argparse.Namespace) -> None:
    prompts = write_prompts(folder / "prompts.txt", range(10_000))

    with Daemon(folder) as daemon:
        start_load(daemon, SMALL_BYTES)
        began = time.monotonic()
        job = daemon.submit(*TINY_JOB, "--prompts", prompts, "--n", 10_000)
        wait_for(lambda: daemon.stored(job) > 0)
        start_seconds = time.monotonic() - began
        time.sleep(options.seconds)
        peak = daemon.peak_megabytes()

        kill(daemon.process)
        began = time.monotonic()
        daemon.process = daemon.serve()
        wait_for(lambda: daemon.workers() > 0)
        stored = daemon.stored(job)
        wait_for(lambda: daemon.stored(job) > stored)
        resume_seconds = time.monotonic() - began
        time.sleep(options.seconds / 2)
        peak = max(peak, daemon.peak_megabytes())

        report("100 million items: peak memory", f"{peak:.0f} MB", "200 MB")
        report("the same, from `submit` to a stored result", f"{start_seconds:.1f} s", "seconds")
        what = f"the same, from a restart at {stored:,} results to a new one"
        report(what, f"{resume_seconds:.1f} s", "seconds")


def pair_job(model: str, prompts: Path) -> list[object]:
    return ["--model", model, "--prompts", prompts, "--max-tokens", PAIR_TOKENS, "--ignore-eos"]


def time_independent_runs(folder: Path, model: str) -> float:
    commands = []
    for half in range(2):
        prompts = write_prompts(folder / f"half{half}.txt", range(half, PAIR_ROWS, 2))
        flags = [*pair_job(model, prompts), "--threads", 1, "--out", folder / f"half{half}"]
        commands.append([str(word) for word in (SHEAF, "run", *flags)])

    began = time.monotonic()
    runs = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    if [run.wait() for run in runs] != [0, 0]:
        raise RuntimeError(f"{' '.join(commands[0])} or its twin failed")
    return time.monotonic() - began


def time_two_workers(folder: Path, model: str) -> float:
    prompts = write_prompts(folder / "whole.txt", range(PAIR_ROWS))

    with Daemon(folder) as daemon:
        for _ in range(2):
            daemon.start_worker("--threads", 1)
        wait_for(lambda: daemon.workers() == 2)

        began = time.monotonic()
        daemon.submit(*pair_job(model, prompts), "--wait")
        return time.monotonic() - began


def measure_pair(folder: Path, options: argparse.Namespace) -> None:
    """Both sides are timed from the command to the last result, with the loading of the model."""
    run_sheaf("pull", options.model)
    apart, together = [], []
    for number in range(options.rounds):
        place = folder / str(number)
        place.mkdir()
        apart.append(time_independent_runs(place, options.model))
        together.append(time_two_workers(place, options.model))

    tokens = PAIR_ROWS * PAIR_TOKENS
    report("two independent one-thread runs", f"{tokens / median(apart):.0f} tokens/s")
    report("two one-thread workers", f"{tokens / median(together):.0f} tokens/s")
    report("workers against independent runs", f"{median(apart) / median(together):.1%}", "95%")


MEASURES: dict[str, Callable[[Path, argparse.Namespace], None]] = {
    "rate": measure_rate,
    "stall": measure_stall,
    "huge": measure_huge,
    "pair": measure_pair,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-cluster", description=__doc__)
    parser.add_argument("--measure", action="append", choices=MEASURES, help="default: all")
    parser.add_argument("--seconds", type=int, default=10, help="how long each load is kept up")
    parser.add_argument("--folder", type=Path, help="on the disk to use; it needs 3 GB")
    parser.add_argument("--model", default="openai-community/gpt2", help="for `pair`")
    parser.add_argument("--rounds", type=int, default=3, help="for `pair`")
    options = parser.parse_args()

    # The load generator needs several descriptors for each connection.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    print("| measure | figure | target |\n|---|---|---|")
    for name in options.measure or MEASURES:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            MEASURES[name](Path(folder), options)


if __name__ == "__main__":
    main()
