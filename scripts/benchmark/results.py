"""Everything that the benchmark has measured, in a JSON file that later runs add to."""

import hashlib
import json
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from engines import ENGINES, Engine, Group, Options
from limits import Ceilings, Limit, Phase, Work
from workloads import THREADS, WORKLOADS, Timing, Trial

FEATURES = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_int8")


@dataclass
class Contest:
    """One workload on one model. Its tables are by the engine's name."""

    model: str
    workload: str
    prompts_digest: str
    work: Work
    timings: dict[str, list[Timing]] = field(default_factory=dict)
    forms: dict[str, Options] = field(default_factory=dict)  # the one that each peer chose
    failures: dict[str, str] = field(default_factory=dict)
    given_up: dict[str, float] = field(default_factory=dict)  # after how many seconds

    def engines(self) -> list[Engine]:
        return [engine for engine in ENGINES if engine.name in self.timings]

    def rate(self, engine: Engine) -> float:
        return median(timing.rate for timing in self.timings[engine.name])

    def seconds(self, engine: Engine) -> float:
        return self.work.tokens / self.rate(engine)

    def forget(self, engine: Engine) -> None:
        self.timings.pop(engine.name, None)
        self.given_up.pop(engine.name, None)

    def best_peer(self, group: Group) -> Engine | None:
        peers = [each for each in self.engines() if each.is_peer and each.group is group]
        return max(peers, key=self.rate, default=None)


def describe_machine() -> str:
    processor = Path("/proc/cpuinfo").read_text()
    names = re.findall(r"model name\s*: (.*)", processor)
    features = [name for name in FEATURES if name in processor]
    kilobytes = int(Path("/proc/meminfo").read_text().split()[1])
    return (
        f"{THREADS} cores of {names[0] if names else platform.machine()} ({', '.join(features)}), "
        f"{kilobytes / 2**20:.0f} GB, {platform.freedesktop_os_release()['PRETTY_NAME']}"
    )


@dataclass
class Results:
    machine: str = field(default_factory=describe_machine)
    versions: dict[str, str] = field(default_factory=dict)
    # By model and peer: how many greedy tokens were those of transformers at float32.
    agreement: dict[str, dict[str, str]] = field(default_factory=dict)
    measured_ceilings: list[Ceilings] = field(default_factory=list)
    contests: list[Contest] = field(default_factory=list)

    @staticmethod
    def read(path: Path) -> "Results":
        stored = json.loads(path.read_text(encoding="utf-8"))
        stored["measured_ceilings"] = [Ceilings(**each) for each in stored["measured_ceilings"]]
        for contest in stored["contests"]:
            phases = [Phase(**phase) for phase in contest["work"]["phases"]]
            contest["work"] = Work(**contest["work"] | {"phases": phases})
            for name, timings in contest["timings"].items():
                contest["timings"][name] = [Timing(**timing) for timing in timings]
        stored["contests"] = [Contest(**contest) for contest in stored["contests"]]
        return Results(**stored)

    def write(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")
        partial.replace(path)

    def contest(self, model: str, trial: Trial) -> Contest:
        """Finds it, or adds it."""
        name = trial.workload.name
        digest = hashlib.sha256(json.dumps(trial.prompts).encode()).hexdigest()[:16]
        for contest in self.contests:
            if (contest.model, contest.workload) == (model, name):
                if contest.prompts_digest != digest:
                    raise SystemExit(f"{name} was measured on other prompts; use other --results")
                return contest

        self.contests.append(Contest(model, name, digest, Work.of(trial)))
        return self.contests[-1]

    def by_model(self) -> dict[str, list[Contest]]:
        order = [workload.name for workload in WORKLOADS]
        models: dict[str, list[Contest]] = {contest.model: [] for contest in self.contests}
        for contest in sorted(self.contests, key=lambda each: order.index(each.workload)):
            models[contest.model].append(contest)
        return models

    def ceilings(self) -> Ceilings:
        return Ceilings(
            median(each.flops_per_second for each in self.measured_ceilings),
            median(each.integer_operations_per_second for each in self.measured_ceilings),
            self.measured_ceilings[0].integer_unit,
            median(each.bytes_per_second for each in self.measured_ceilings),
        )

    def limit(self, contest: Contest, group: Group) -> Limit:
        return Limit.of(contest.work, self.ceilings(), group is not Group.FLOAT32)
