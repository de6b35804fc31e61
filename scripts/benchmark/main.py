"""Runs the workloads on Sheaf and its peers in turn, and prints medians as tables.

Every run is kept in --results, and a later command does only the runs that are missing there.
Peers at reduced precision or at their defaults run `documents`, `essays`, `short` and `single`, and
drafters `single` and `copy`, unless --engine names them.

Other commands, each with its own --help: chart, accuracy, first-result, scale, weights,
adapters, masks and constrained.
"""

import argparse
import signal
from contextlib import closing
from pathlib import Path

from daemon import ROOT
from engines import ENGINES, Engine
from peer_pool import PeerPool
from results import Results
from rounds import Choices, Rounds, reference_tokens, say
from sheaf_runs import GPT2, pull
from tables import print_results
from workloads import WORKLOADS, Workload, context_length, made_up_texts, make_trial, read_texts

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
    add(
        "--other-sheaf", type=Path, metavar="PROGRAM", help="another build, to time beside this one"
    )
    add(
        "--give-up",
        type=float,
        metavar="RATIO",
        help="end a peer's first run once it has taken this many times as long as the best peer",
    )

    arguments = parser.parse_args()
    named = [engine for engine in ENGINES if engine.name in (arguments.engine or [])]
    if named and any(engine.is_other_sheaf for engine in named) != bool(arguments.other_sheaf):
        parser.error("--other-sheaf and --engine other-sheaf or other-sheaf-int8 need each other")
    if arguments.other_sheaf and not arguments.other_sheaf.is_file():
        parser.error(f"--other-sheaf: {arguments.other_sheaf} is not a file")
    if arguments.give_up is not None and arguments.give_up < 1:
        parser.error("--give-up must be at least 1")
    return arguments


def chosen_engines(arguments: argparse.Namespace, model: Path, workload: str) -> list[Engine]:
    return [
        engine
        for engine in ENGINES
        if (engine.name in arguments.engine if arguments.engine else workload in engine.usual)
        and workload in engine.forms
        and engine.suits(model)
        and (arguments.other_sheaf or not engine.is_other_sheaf)
    ]


def chosen_workloads(arguments: argparse.Namespace, model: Path) -> list[Workload]:
    chosen, context = [], context_length(model)
    for workload in WORKLOADS:
        if arguments.workload and workload.name not in arguments.workload:
            continue
        if workload.sequence_tokens > context:
            needs = f"it needs {workload.sequence_tokens:,} positions"
            say(f"{workload.name}: skipped, since {needs} and the model has {context:,}")
        else:
            chosen.append(workload)
    return chosen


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
        for workload in chosen_workloads(arguments, model)
    ]
    for trial, engines in plan if arguments.again else []:
        for engine in engines:
            results.contest(name, trial).forget(engine)

    other_sheaf = arguments.other_sheaf and arguments.other_sheaf.resolve()
    choices = Choices(arguments.results, other_sheaf, arguments.give_up)
    with closing(PeerPool(model, [trial for trial, _ in plan])) as pool:
        rounds = Rounds(name, model, pool, results, choices)
        for round_number in range(1, arguments.rounds + 1):
            for trial, engines in plan:
                rounds.run(trial, engines, round_number)


def read_results(path: Path) -> Results:
    try:
        return Results.read(path) if path.exists() else Results()
    except (KeyError, TypeError):
        raise SystemExit(f"{path} is from another benchmark; use other --results") from None


def main() -> None:
    # Unwinding ends the peers, which are stopped and would otherwise stay.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    arguments = parse_arguments()
    results = read_results(arguments.results)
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
