"""Runs the workloads on Sheaf and its peers in turn, and prints medians as tables.

Every run is kept in --results, and a later command does only the runs that are missing there.
Peers at reduced precision run `plain` and `single`, and drafters `single` and `copy`, unless
--engine names them.

Other commands, each with its own --help: chart, accuracy, first-result, scale, weights, masks
and constrained.
"""

import argparse
import signal
from pathlib import Path

from daemon import ROOT
from engines import ENGINES, Engine
from results import Results
from rounds import Rounds, reference_tokens
from sheaf_runs import GPT2, pull
from tables import print_results
from workloads import WORKLOADS, made_up_texts, make_trial, read_config, read_texts

DEFAULT_RESULTS = ROOT / "build" / "bench.json"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "command",
        nargs="?",
        choices=["run", "install", "table"],
        default="run",
        help="`install` only installs the peers and converts the models; `table` only prints",
    )
    add("--model", action="append", help=f"may be repeated; the default is {GPT2}")
    add("--prompts", type=Path, help="JSONL with a `prompt` in each row")
    add("--results", type=Path, default=DEFAULT_RESULTS, help="the default is build/bench.json")
    add("--rounds", type=int, default=3, help="runs of each engine; a peer far behind gets one")
    add("--workload", action="append", choices=[workload.name for workload in WORKLOADS])
    add("--engine", action="append", choices=[engine.name for engine in ENGINES])
    add("--again", action="store_true", help="forget earlier runs of what is chosen")
    return parser.parse_args()


def chosen_engines(arguments: argparse.Namespace, model: Path, workload: str) -> list[Engine]:
    return [
        engine
        for engine in ENGINES
        if (engine.name in arguments.engine if arguments.engine else workload in engine.usual)
        and workload in engine.forms
        and engine.needs.items() <= read_config(model).items()
    ]


def install(arguments: argparse.Namespace, model: Path) -> None:
    for engine in chosen_engines(arguments, model, "single"):
        if engine.launch:
            engine.launch(model)
    reference_tokens(model)


def benchmark(arguments: argparse.Namespace, name: str, results: Results) -> None:
    model = pull(name)
    texts = read_texts(arguments.prompts) if arguments.prompts else made_up_texts()
    plan = [
        (make_trial(workload, texts, model), chosen_engines(arguments, model, workload.name))
        for workload in WORKLOADS
        if not arguments.workload or workload.name in arguments.workload
    ]
    for trial, engines in plan if arguments.again else []:
        for engine in engines:
            results.contest(name, trial).timings.pop(engine.name, None)

    with Rounds(name, model, results, arguments.results) as rounds:
        for round_number in range(1, arguments.rounds + 1):
            for trial, engines in plan:
                rounds.run(trial, engines, round_number)


def main() -> None:
    # Unwinding ends the peers, which are stopped and would otherwise stay.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    arguments = parse_arguments()
    results = Results.read(arguments.results) if arguments.results.exists() else Results()
    if arguments.command == "run" and results.machine != Results().machine:
        raise SystemExit(f"{arguments.results} is from another machine: {results.machine}")

    for name in arguments.model or [GPT2]:
        if arguments.command == "install":
            install(arguments, pull(name))
        elif arguments.command == "run":
            benchmark(arguments, name, results)

    if arguments.command != "install":
        if not results.measured_ceilings:
            raise SystemExit(f"{arguments.results} holds no runs")
        print_results(results)


if __name__ == "__main__":
    main()
