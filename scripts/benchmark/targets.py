"""Measures Sheaf alone: its first result, and a longer job."""

import argparse
import time
from dataclasses import replace
from statistics import median

from daemon import run_sheaf
from sheaf_runs import GPT2, pull, time_trial
from tables import MEGABYTE
from workloads import PLAIN, made_up_texts, make_trial

SCALE = 10


def seconds_to_first_result(arguments: argparse.Namespace) -> float:
    flags = ["--model", arguments.model, "--precision", arguments.precision]
    flags += ["--max-tokens", arguments.max_tokens, "--ignore-eos"]
    start = time.perf_counter()
    run_sheaf("run", *flags, "--prompt", "The harvest came early that year, and")
    return time.perf_counter() - start


def measure_first_result(arguments: argparse.Namespace) -> None:
    seconds_to_first_result(arguments)  # fills the caches
    seconds = [seconds_to_first_result(arguments) for _ in range(arguments.rounds)]
    print(f"from command to a printed result of {arguments.max_tokens} tokens:", end=" ")
    print(f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")


def measure_scale(arguments: argparse.Namespace) -> None:
    """The short job runs before and after each long one."""
    model, options = pull(arguments.model), {"precision": arguments.precision}
    long_workload = replace(PLAIN, prompt_count=PLAIN.prompt_count * SCALE)
    texts = made_up_texts(long_workload.prompt_count)
    short_trial, long_trial = (make_trial(each, texts, model) for each in (PLAIN, long_workload))

    short, long = [time_trial(short_trial, options)], []
    for _ in range(arguments.rounds):
        long.append(time_trial(long_trial, options))
        short.append(time_trial(short_trial, options))

    rates = []
    for trial, timings in [(short_trial, short), (long_trial, long)]:
        rates.append(median(timing.rate for timing in timings))
        megabytes = max(timing.peak_bytes for timing in timings) / MEGABYTE
        print(f"{len(trial.prompts):,} prompts: {rates[-1]:,.0f} tokens/s in {megabytes:,.0f} MB")
    print(f"throughput on {SCALE} times the prompts: {rates[1] / rates[0] - 1:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    commands = parser.add_subparsers(required=True)

    first = commands.add_parser("first-result", help="the time of a whole run with one prompt")
    first.add_argument("--max-tokens", type=int, default=32)
    first.set_defaults(measure=measure_first_result)

    scale = commands.add_parser("scale", help=f"`plain` beside {SCALE} times its prompts")
    scale.set_defaults(measure=measure_scale)

    for command, rounds in [(first, 5), (scale, 1)]:
        command.add_argument("--model", default=GPT2)
        command.add_argument("--precision", default="f32")
        command.add_argument("--rounds", type=int, default=rounds)

    arguments = parser.parse_args()
    arguments.measure(arguments)


if __name__ == "__main__":
    main()
