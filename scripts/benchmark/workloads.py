"""The benchmark's workloads, and their prompts."""

import json
import os
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

SENTENCES = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "gpt2" / "prompts.txt"
THREADS = len(os.sched_getaffinity(0))
COPIED_TOKENS = 8

Settings = dict[str, float]


@dataclass(frozen=True)
class Workload:
    """Each prompt is run under each point. All prompts start with the same `prefix_tokens`."""

    name: str
    prompt_count: int
    prompt_tokens: int
    new_tokens: int
    points: list[Settings]
    prefix_tokens: int = 0
    copies: bool = False

    @property
    def beams(self) -> int:
        return int(self.points[0].get("num_beams", 1))

    @property
    def sequence_tokens(self) -> int:
        repeated = COPIED_TOKENS if self.copies else 0
        return self.prefix_tokens + self.prompt_tokens + repeated + self.new_tokens

    @property
    def total_tokens(self) -> int:
        return self.prompt_count * len(self.points) * self.new_tokens


GREEDY: Settings = {"temperature": 0}
NUCLEUS: Settings = {"temperature": 0.8, "top_p": 0.95}
GRID = [
    {"temperature": t, "top_p": p} for t in (0.5, 0.7, 0.9, 1.1) for p in (0.8, 0.9, 0.95, 0.99)
]

PLAIN = Workload("plain", 128, 32, 64, [NUCLEUS])
WORKLOADS = [
    Workload("documents", 3, 4096, 32, [GREEDY]),
    Workload("essays", 32, 32, 640, [NUCLEUS]),
    Workload("short", 64, 32, 32, [NUCLEUS]),
    PLAIN,
    Workload("fewshot", 128, 32, 16, [GREEDY], prefix_tokens=512),
    Workload("sweep", 8, 256, 32, GRID),
    Workload("beam", 32, 32, 32, [{"num_beams": 4}]),
    Workload("guided", 32, 32, 32, [NUCLEUS | {"guidance_scale": 1.5}]),
    Workload("single", 1, 32, 128, [GREEDY]),
    Workload("copy", 1, 32, 128, [GREEDY], copies=True),
]
# `copy` is there for the drafters.
MAIN_WORKLOADS = tuple(workload.name for workload in WORKLOADS if not workload.copies)
# These need no method but sampling, and share no prefix.
BASIC_WORKLOADS = ("documents", "essays", "short", "single")


@dataclass(frozen=True)
class Trial:
    workload: Workload
    prompts: list[list[int]]
    model: Path
    adapters: list[Path] = field(default_factory=list)  # which the prompts take in turn


@dataclass(frozen=True)
class Timing:
    tokens: int
    seconds: float
    start_up_seconds: float
    peak_bytes: int
    profile: dict[str, float] = field(default_factory=dict)  # of `sheaf run --profile`

    @property
    def rate(self) -> float:
        return self.tokens / self.seconds


def made_up_texts(count: int = 512) -> list[str]:
    """Seeded runs of short sentences, no two of which start alike."""
    sentences = SENTENCES.read_text(encoding="utf-8").splitlines()
    generator = random.Random(0)
    return [f"{number}. " + " ".join(generator.sample(sentences, 8)) for number in range(count)]


def read_rows(path: Path) -> list[Any]:
    with path.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def read_texts(path: Path) -> list[str]:
    return [row["prompt"] for row in read_rows(path)]


def read_config(model: Path) -> Any:
    """That of the text model, if there is a wrapper."""
    config = json.loads((model / "config.json").read_text(encoding="utf-8"))
    return config.get("text_config", config)


def context_length(model: Path) -> int:
    config = read_config(model)
    return int(config.get("n_positions") or config["max_position_embeddings"])


def is_narrow(model: Path) -> bool:
    """Whether the checkpoint's weights have 16 bits."""
    config = read_config(model)
    return config.get("dtype", config.get("torch_dtype")) in ("bfloat16", "float16")


def tokens_from(texts: list[str], first: int, count: int, tokenizer: Tokenizer) -> list[int]:
    """A text cut to `count` tokens, or drawn out to that with the texts after it."""
    ids: list[int] = []
    while len(ids) < count:
        ids += tokenizer.encode(texts[first % len(texts)] + " ").ids
        first += 1
    return ids[:count]


def make_trial(workload: Workload, texts: list[str], model: Path) -> Trial:
    if len(texts) < workload.prompt_count:
        raise SystemExit(f"{workload.name} needs {workload.prompt_count} prompts")

    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    prefix = tokens_from(texts, workload.prompt_count, workload.prefix_tokens, tokenizer)
    prompts = [
        prefix + tokens_from(texts, index, workload.prompt_tokens, tokenizer)
        for index in range(workload.prompt_count)
    ]
    if workload.copies:
        # A passage and then its start again: the model goes on to copy the rest, over and over.
        prompts = [ids + ids[:COPIED_TOKENS] for ids in prompts]
    return Trial(workload, prompts, model)
