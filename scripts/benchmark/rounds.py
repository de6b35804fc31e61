"""Runs the engines in turn on one model, round after round, and records every run at once."""

import json
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from daemon import ROOT
from engines import REFERENCE, Engine, Options
from install import HERE, HOME, converted_path
from peer import Tokens
from peer_process import PeerProcess
from results import Contest, Results
from sheaf_runs import time_trial
from workloads import GREEDY, Ceilings, Timing, Trial, Workload, made_up_texts, make_trial

# A peer that is this many times slower than the best one runs once: noise cannot make it the best.
FAR_BEHIND = 1.25

# The prefix fills whole cache blocks, as those of the workloads do. OpenVINO GenAI 2026.4 gives
# wrong tokens after a cached prefix that ends inside a block.
CHECK = Workload("fewshot", 2, 8, 8, [GREEDY], prefix_tokens=32)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def build_ceilings() -> Path:
    program = HOME / "ceilings"
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-pthread", "-D_GNU_SOURCE"]
    subprocess.run(["cc", *flags, HERE / "ceilings.c", "-o", program], check=True)
    return program


def sheaf_version() -> str:
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def reference_tokens(model: Path) -> list[Tokens]:
    """What transformers gives for CHECK at float32, with no prefix shared."""
    path = converted_path(model, "reference.json")
    if not path.exists():
        prompts = make_trial(CHECK, made_up_texts(), model).prompts
        whole = Workload("single", len(prompts), len(prompts[0]), CHECK.new_tokens, CHECK.points)
        assert REFERENCE.launch is not None
        process = PeerProcess(REFERENCE.launch(model))
        _, outputs = process.run(Trial(whole, prompts, model), REFERENCE.forms["single"][0])
        process.close()
        path.write_text(json.dumps(outputs), encoding="utf-8")
    return list(json.loads(path.read_text(encoding="utf-8")))


def fastest_form(process: PeerProcess, trial: Trial, forms: list[Options]) -> Options:
    """Judges by a quarter of the prompts and half of the new tokens."""
    if len(forms) == 1:
        return forms[0]

    prompts = trial.prompts[: max(len(trial.prompts) // 4, 1)]
    workload = replace(trial.workload, new_tokens=trial.workload.new_tokens // 2)
    sample = Trial(workload, prompts, trial.model)
    return max(forms, key=lambda form: process.run(sample, form)[0].rate)


def is_due(engine: Engine, contest: Contest, round_number: int) -> bool:
    runs = len(contest.timings.get(engine.name, []))
    best = contest.best_peer(engine.is_reduced)
    if runs >= round_number or (round_number > 1 and engine.name in contest.failures):
        return False
    if runs == 0 or not engine.is_peer or best is None:
        return True
    return contest.rate(engine) * FAR_BEHIND > contest.rate(best)


class Rounds(ExitStack):
    """Leaving the `with` block ends the peers' processes."""

    def __init__(self, name: str, model: Path, results: Results, path: Path) -> None:
        super().__init__()
        self.name = name
        self.model = model
        self.results = results
        self.path = path
        self.ceilings_program = build_ceilings()
        self.processes: dict[str, PeerProcess] = {}

    def check(self, engine: Engine, process: PeerProcess) -> None:
        """Shows that the converted model and the sharing of prefixes are right, and warms up."""
        trial = make_trial(CHECK, made_up_texts(), self.model)
        _, outputs = process.run(trial, engine.forms[CHECK.name][-1])
        found, expected = sum(outputs, []), sum(reference_tokens(self.model), [])

        same = sum(one == other for one, other in zip(found, expected, strict=True))
        self.results.agreement.setdefault(self.name, {})[engine.name] = f"{same} of {len(found)}"
        if found != expected and not engine.is_reduced:
            raise RuntimeError(f"its greedy tokens are {found}, and transformers' are {expected}")

    def time(self, engine: Engine, trial: Trial, contest: Contest) -> Timing:
        forms = engine.forms[contest.workload]
        if engine.launch is None:
            self.results.versions[engine.name] = sheaf_version()
            return time_trial(trial, forms[0])

        # A process that fails is not put back.
        process = self.processes.pop(engine.name, None)
        if process is None:
            process = PeerProcess(engine.launch(self.model))
            self.callback(process.close)
            self.results.versions[engine.name] = process.version
            self.check(engine, process)

        if contest.forms.get(engine.name) not in forms:
            contest.forms[engine.name] = fastest_form(process, trial, forms)
        timing, _ = process.run(trial, contest.forms[engine.name])
        self.processes[engine.name] = process
        return timing

    def record(self, engine: Engine, trial: Trial, contest: Contest) -> None:
        """A failure is recorded too, and the other engines go on."""
        try:
            timing = self.time(engine, trial, contest)
            if timing.tokens != contest.work.tokens:
                raise RuntimeError(f"made {timing.tokens} tokens, not {contest.work.tokens}")
        except RuntimeError as error:
            say(f"{contest.workload}: {engine.name} failed: {error}")
            contest.failures[engine.name] = str(error).splitlines()[0]
        else:
            say(f"{contest.workload}: {engine.name}: {timing.rate:.0f} tokens/s")
            contest.timings.setdefault(engine.name, []).append(timing)
            contest.failures.pop(engine.name, None)
        self.results.write(self.path)

    def run(self, trial: Trial, engines: list[Engine], round_number: int) -> None:
        contest = self.results.contest(self.name, trial)
        due = [engine for engine in engines if is_due(engine, contest, round_number)]
        if due:
            measured = json.loads(subprocess.check_output([self.ceilings_program]))
            self.results.measured_ceilings.append(Ceilings(**measured))
        for engine in due:
            self.record(engine, trial, contest)
