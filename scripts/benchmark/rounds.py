"""Runs the engines in turn on one model, round after round, and records every run at once."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from daemon import ROOT, SHEAF
from engines import REFERENCE, Engine, Group, Options
from install import HERE, HOME, as_gguf, converted_path
from limits import Ceilings
from peer import Tokens
from peer_pool import PeerPool
from peer_process import OutOfPatienceError, PeerProcess
from results import Contest, Results
from sheaf_runs import time_trial
from workloads import GREEDY, Timing, Trial, Workload, made_up_texts, make_trial

# A peer that is this many times slower than the best one runs once: noise cannot make it the best.
FAR_BEHIND = 1.25

# The prefix fills whole cache blocks, as those of the workloads do. OpenVINO GenAI 2026.4 gives
# wrong tokens after a cached prefix that ends inside a block.
CHECK = Workload("fewshot", 2, 8, 8, [GREEDY], prefix_tokens=32)
WARM_UP = Workload("single", 1, 4, 2, [GREEDY])

# Bounds on the sample by which a peer's fastest form is chosen.
SAMPLE_PROMPT_TOKENS = 1024
SAMPLE_NEW_TOKENS = 32


@dataclass(frozen=True)
class Choices:
    results_path: Path
    other_sheaf: Path | None
    give_up: float | None  # at this many times the best peer's time


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def build_ceilings() -> Path:
    program = HOME / "ceilings"
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-pthread", "-D_GNU_SOURCE"]
    sources = [HERE / "ceilings.c", HERE / "integer_unit.c"]
    subprocess.run(["cc", *flags, *sources, "-o", program], check=True)
    return program


def sheaf_version() -> str:
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def check_trial(model: Path, shares_prefix: bool) -> Trial:
    trial = make_trial(CHECK, made_up_texts(), model)
    whole = Workload(
        "single", len(trial.prompts), len(trial.prompts[0]), CHECK.new_tokens, [GREEDY]
    )
    return trial if shares_prefix else replace(trial, workload=whole)


def reference_tokens(model: Path) -> list[Tokens]:
    """What transformers gives for CHECK at float32, with no prefix shared."""
    path = converted_path(model, "reference.json")
    if not path.exists():
        assert REFERENCE.launch is not None
        process = PeerProcess(REFERENCE.launch(model), CHECK.sequence_tokens, cache_elements=0)
        trial = check_trial(model, shares_prefix=False)
        _, outputs = process.run(trial, REFERENCE.forms["single"][0])
        process.close()
        path.write_text(json.dumps(outputs), encoding="utf-8")
    return list(json.loads(path.read_text(encoding="utf-8")))


def fastest_form(process: PeerProcess, trial: Trial, forms: list[Options]) -> Options:
    """Judges by a quarter of the prompts and half of the new tokens, or less if they are long."""
    if len(forms) == 1:
        return forms[0]

    count = max(len(trial.prompts) // 4, 1)
    prompts = [ids[:SAMPLE_PROMPT_TOKENS] for ids in trial.prompts[:count]]
    new_tokens = min(trial.workload.new_tokens // 2, SAMPLE_NEW_TOKENS)
    sample = Trial(replace(trial.workload, new_tokens=new_tokens), prompts, trial.model)
    return max(forms, key=lambda form: process.run(sample, form)[0].rate)


def is_due(engine: Engine, contest: Contest, round_number: int) -> bool:
    runs = len(contest.timings.get(engine.name, []))
    best = contest.best_peer(engine.group)
    if runs >= round_number or (round_number > 1 and engine.name in contest.failures):
        return False
    if runs == 0 or not engine.is_peer or best is None:
        return True
    return contest.rate(engine) * FAR_BEHIND > contest.rate(best)


class Rounds:
    def __init__(
        self, name: str, model: Path, pool: PeerPool, results: Results, choices: Choices
    ) -> None:
        self.name = name
        self.model = model
        self.pool = pool
        self.results = results
        self.choices = choices
        self.ceilings_program = build_ceilings()

    def check(self, engine: Engine, process: PeerProcess) -> None:
        """Shows that the converted model and the sharing of prefixes are right, and warms up."""
        trial = check_trial(self.model, self.pool.shares_prefixes and CHECK.name in engine.forms)
        _, outputs = process.run(trial, engine.forms[trial.workload.name][-1])
        found, expected = sum(outputs, []), sum(reference_tokens(self.model), [])

        same = sum(one == other for one, other in zip(found, expected, strict=True))
        self.results.agreement.setdefault(self.name, {})[engine.name] = f"{same} of {len(found)}"
        if found != expected and engine.group is Group.FLOAT32:
            raise RuntimeError(f"its greedy tokens are {found}, and transformers' are {expected}")

    def time_sheaf(self, engine: Engine, trial: Trial) -> Timing:
        other = self.choices.other_sheaf if engine.is_other_sheaf else None
        self.results.versions[engine.name] = str(other or sheaf_version())
        self.pool.make_room(engine.name, engine.bytes_a_weight, engine.bytes_a_weight)
        if engine.group is Group.Q4_K_M:
            trial = replace(trial, model=as_gguf(self.model, "q4_k_m"))
        return time_trial(trial, engine.forms[trial.workload.name][0], other or SHEAF)

    def patience_seconds(self, engine: Engine, contest: Contest) -> float:
        """Only a peer's first run may be given up. 0 is for ever."""
        best = contest.best_peer(engine.group)
        if self.choices.give_up is None or best is None or engine.name in contest.timings:
            return 0
        return self.choices.give_up * contest.seconds(best)

    def time_peer(self, engine: Engine, trial: Trial, contest: Contest) -> Timing:
        assert engine.launch is not None
        forms, launch = engine.forms[contest.workload], engine.launch(self.model)
        launch = replace(launch, options=launch.options | forms[0].get("at_start", {}))

        self.pool.make_room(engine.name, engine.bytes_a_weight, launch.bytes_a_cache_element)
        process = self.pool.find(engine.name, launch)
        if process is None:
            process = self.pool.start(engine.name, launch)
            self.results.versions[engine.name] = process.version
            self.check(engine, process)
        else:
            # The kernel may have dropped the pages of weights that it had mapped while it waited.
            process.run(make_trial(WARM_UP, made_up_texts(), self.model), engine.forms["single"][0])

        if contest.forms.get(engine.name) not in forms:
            contest.forms[engine.name] = fastest_form(process, trial, forms)
        patience_seconds = self.patience_seconds(engine, contest)
        return process.run(trial, contest.forms[engine.name], patience_seconds)[0]

    def record(self, engine: Engine, trial: Trial, contest: Contest) -> None:
        """A failure is recorded too, and the other engines go on."""
        try:
            if engine.is_peer:
                timing = self.time_peer(engine, trial, contest)
            else:
                timing = self.time_sheaf(engine, trial)
            if timing.tokens != contest.work.tokens:
                raise RuntimeError(f"made {timing.tokens} tokens, not {contest.work.tokens}")
        except OutOfPatienceError:
            self.pool.end(engine.name)
            seconds = contest.given_up[engine.name] = self.patience_seconds(engine, contest)
            say(f"{contest.workload}: {engine.name}: given up after {seconds:.1f} s")
        except RuntimeError as error:
            self.pool.end(engine.name)
            say(f"{contest.workload}: {engine.name} failed: {error}")
            contest.failures[engine.name] = str(error).splitlines()[0]
        else:
            say(f"{contest.workload}: {engine.name}: {timing.seconds:.2f} s")
            contest.timings.setdefault(engine.name, []).append(timing)
            contest.failures.pop(engine.name, None)
            contest.given_up.pop(engine.name, None)
        self.results.write(self.choices.results_path)

    def run(self, trial: Trial, engines: list[Engine], round_number: int) -> None:
        contest = self.results.contest(self.name, trial)
        due = [engine for engine in engines if is_due(engine, contest, round_number)]
        if self.choices.give_up is not None:
            due = [engine for engine in due if engine.name not in contest.given_up]
        if due:
            measured = json.loads(subprocess.check_output([self.ceilings_program]))
            self.results.measured_ceilings.append(Ceilings(**measured))
        for engine in due:
            self.record(engine, trial, contest)
