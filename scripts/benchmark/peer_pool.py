"""Keeps the peers' processes loaded between runs, as far as memory allows."""

import re
from pathlib import Path

from limits import ModelCost, prefix_lengths
from peer_process import Launch, PeerProcess
from workloads import WORKLOADS, Trial, context_length

LONGEST_TOKENS = max(workload.sequence_tokens for workload in WORKLOADS)
LARGEST_BLOCK_TOKENS = 128  # of any peer's cache
STATES_A_SEQUENCE = 2  # its own, and one for a prefix cache or for padding

# Beside its cache, an engine is taken to need its weights, this share more, and these bytes.
WEIGHTS_MARGIN = 0.25
OTHER_BYTES = 1.5 * 2**30


def count_sequences(trial: Trial) -> int:
    return len(trial.prompts) * len(trial.workload.points) * trial.workload.beams


def cached_tokens(trial: Trial) -> int:
    """Enough for all of its sequences at once, in whole blocks."""
    own_tokens = trial.workload.new_tokens + LARGEST_BLOCK_TOKENS
    return len(prefix_lengths(trial.prompts)) + count_sequences(trial) * own_tokens


def read_bytes(path: str, name: str) -> int:
    """A figure of one of the kernel's tables of memory. A process that has ended has none."""
    found = re.search(rf"{name}:\s*(\d+) kB", Path(path).read_text())
    return int(found[1]) * 1024 if found else 0


class PeerPool:
    """Every cache that has a fixed size is made large enough for each of `trials`."""

    def __init__(self, model: Path, trials: list[Trial]) -> None:
        self.cost = ModelCost.of(model)
        self.shares_prefixes = any(
            trial.workload.prefix_tokens or len(trial.workload.points) > 1 for trial in trials
        )

        # vLLM compiles anew for another length, so this one does not depend on the trials.
        self.longest_tokens = min(LONGEST_TOKENS, context_length(model))
        tokens = max([self.longest_tokens + 2 * LARGEST_BLOCK_TOKENS, *map(cached_tokens, trials)])
        self.cache_elements = tokens * self.cost.cache_elements

        # Recurrent states share that memory. Counting 2 bytes to an element is enough for any peer.
        states = STATES_A_SEQUENCE * max(map(count_sequences, trials), default=1)
        self.cache_elements += states * self.cost.recurrence.state_bytes // 2
        self.processes: dict[str, PeerProcess] = {}

    def make_room(self, name: str, bytes_a_weight: int, bytes_a_cache_element: int) -> None:
        """Ends other peers until this engine fits, and first those that start soonest."""
        needed = self.cost.weights * bytes_a_weight * (1 + WEIGHTS_MARGIN) + OTHER_BYTES
        needed += self.cache_elements * bytes_a_cache_element
        if name in self.processes:
            needed -= read_bytes(f"/proc/{self.processes[name].process.pid}/status", "RssAnon")

        others = self.processes.keys() - {name}
        for other in sorted(others, key=lambda each: self.processes[each].start_up_seconds):
            if read_bytes("/proc/meminfo", "MemAvailable") < needed:
                self.end(other)

    def find(self, name: str, launch: Launch) -> PeerProcess | None:
        process = self.processes.get(name)
        return process if process and process.launch == launch else None

    def start(self, name: str, launch: Launch) -> PeerProcess:
        self.end(name)
        self.processes[name] = PeerProcess(launch, self.longest_tokens, self.cache_elements)
        return self.processes[name]

    def end(self, name: str) -> None:
        if name in self.processes:
            self.processes.pop(name).close()

    def close(self) -> None:
        for name in list(self.processes):
            self.end(name)
