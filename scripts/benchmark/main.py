"""Runs the workloads on Sheaf and its peers in turn, and prints medians as a table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from engines import ENGINES, HERE, SHEAF, Engine, Timing, Trial
from tokenizers import Tokenizer
from workloads import (
    WORKLOADS,
    Ceilings,
    ModelCost,
    floor_seconds,
    made_up_texts,
    make_prompts,
    read_texts,
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--prompts", type=Path, help="JSONL with a `prompt` in each row")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workload", action="append", choices=[w.name for w in WORKLOADS])
    parser.add_argument("--engine", action="append", choices=[e.name for e in ENGINES])
    return parser.parse_args()


def measure_ceilings(threads: int) -> Ceilings:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "ceilings")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
        subprocess.run(["cc", *flags, HERE / "ceilings.c", "-o", program], check=True)
        return Ceilings(**json.loads(subprocess.check_output([program, str(threads)])))


def run_form(name: str, run: Callable[[Trial], Timing], trial: Trial) -> Timing:
    timing = run(trial)
    assert timing.tokens == trial.workload.total_tokens, name
    print(f"{trial.workload.name}: {name}: {timing.rate:.0f} tokens/s", file=sys.stderr)
    return timing


class Contender:
    """An engine and its timings. The first round tries every form, and later ones the fastest."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.forms = list(engine.forms)
        self.timings: list[Timing] = []

    def run(self, trial: Trial) -> None:
        tried = {
            form: run_form(f"{self.engine.name} ({form})", self.engine.forms[form], trial)
            for form in self.forms
        }
        best = max(tried, key=lambda form: tried[form].rate)
        self.forms = [best]
        self.timings.append(tried[best])

    def rate(self) -> float:
        return median(timing.rate for timing in self.timings)


def print_rows(name: str, contenders: list[Contender], limit: float) -> None:
    peer_rates = [each.rate() for each in contenders if each.engine.is_peer]
    for each in contenders:
        cells = [
            name,
            f"{each.engine.name} ({each.forms[0]})",
            f"{each.rate():.0f}",
            f"{each.rate() / limit:.0%} of {limit:.0f}",
            f"{each.rate() / max(peer_rates):.2f}" if peer_rates else "",
            f"{max(timing.peak_bytes for timing in each.timings) / 2**20:.0f}",
            f"{median(timing.start_up_seconds for timing in each.timings):.2f}",
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


def benchmark(trial: Trial, engines: list[Engine], rounds: int) -> None:
    contenders = [
        Contender(engine) for engine in engines if trial.workload.name not in engine.lacks
    ]
    measured = []
    for _ in range(rounds):
        measured.append(measure_ceilings(trial.threads))
        for contender in contenders:
            contender.run(trial)

    ceilings = Ceilings(
        median(each.flops_per_second for each in measured),
        median(each.bytes_per_second for each in measured),
    )
    rates = (
        f"{ceilings.flops_per_second / 1e9:.0f} GFLOP/s, {ceilings.bytes_per_second / 1e9:.0f} GB/s"
    )
    print(f"{trial.workload.name}: ceilings on {trial.threads} cores: {rates}", file=sys.stderr)

    floor = floor_seconds(trial.workload, trial.prompts, ModelCost.of(trial.model), ceilings)
    print_rows(trial.workload.name, contenders, trial.workload.total_tokens / floor)


def main() -> None:
    arguments = parse_arguments()
    model = Path(subprocess.check_output([SHEAF, "pull", arguments.model], text=True).strip())
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    texts = read_texts(arguments.prompts) if arguments.prompts else made_up_texts()
    threads = len(os.sched_getaffinity(0))
    engines = [e for e in ENGINES if not arguments.engine or e.name in arguments.engine]

    print("| workload | engine | tokens/s | of the limit | × best peer | peak MB | start-up s |")
    print("|---|---|---|---|---|---|---|", flush=True)
    for workload in WORKLOADS:
        if not arguments.workload or workload.name in arguments.workload:
            prompts = make_prompts(workload, texts, tokenizer)
            benchmark(Trial(workload, prompts, model, threads), engines, arguments.rounds)


if __name__ == "__main__":
    main()
