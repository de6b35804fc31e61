"""The benchmark's workloads, and the least time in which a machine could run one."""

import json
import os
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

SENTENCES = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "gpt2" / "prompts.txt"
THREADS = len(os.sched_getaffinity(0))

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
    def lanes(self) -> int:
        """How many sequences the model runs for each result."""
        settings = self.points[0]
        return int(settings.get("num_beams", 1)) * (2 if "guidance_scale" in settings else 1)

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


@dataclass(frozen=True)
class Trial:
    workload: Workload
    prompts: list[list[int]]
    model: Path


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
    return json.loads((model / "config.json").read_text(encoding="utf-8"))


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
        prompts = [ids + ids[:8] for ids in prompts]
    return Trial(workload, prompts, model)


@dataclass(frozen=True)
class ModelCost:
    """How many weights a token meets: every token the layers, a generated one also the head."""

    layer_weights: int
    head_weights: int
    weight_bytes: int

    @staticmethod
    def of(folder: Path) -> "ModelCost":
        config = read_config(folder)
        if config["model_type"] == "gpt2":
            width, layers = config["n_embd"], config["n_layer"]
            per_layer = 4 * width * width + 2 * width * (config.get("n_inner") or 4 * width)
        else:
            width, layers = config["hidden_size"], config["num_hidden_layers"]
            heads = config["num_attention_heads"]
            head_size = config.get("head_dim") or width // heads
            attention = 2 * width * head_size * (heads + config.get("num_key_value_heads", heads))
            per_layer = attention + 3 * width * config["intermediate_size"]

        is_narrow = config.get("dtype", config.get("torch_dtype")) in ("bfloat16", "float16")
        return ModelCost(layers * per_layer, config["vocab_size"] * width, 2 if is_narrow else 4)


@dataclass(frozen=True)
class Ceilings:
    flops_per_second: float
    bytes_per_second: float


def count_prefixes(prompts: list[list[int]]) -> int:
    return len({tuple(ids[:end]) for ids in prompts for end in range(1, len(ids) + 1)})


@dataclass(frozen=True)
class Work:
    """The least that a workload asks of a machine, at float32."""

    tokens: int
    flops: int
    read_bytes: int
    weight_bytes: int

    @staticmethod
    def of(trial: Trial) -> "Work":
        """Each distinct prefix counts once, a last token is never run, and attention is free."""
        workload, prompts, cost = trial.workload, trial.prompts, ModelCost.of(trial.model)
        sequences = len(prompts) * len(workload.points) * workload.lanes
        later_rows = sequences * (workload.new_tokens - 1)
        negative_rows = len(prompts) if "guidance_scale" in workload.points[0] else 0
        generated = len(prompts) + negative_rows + later_rows
        positions = count_prefixes(prompts) + negative_rows + later_rows
        weight_bytes = cost.weight_bytes * (cost.layer_weights + cost.head_weights)
        return Work(
            tokens=workload.total_tokens,
            flops=2 * (positions * cost.layer_weights + generated * cost.head_weights),
            read_bytes=weight_bytes * workload.new_tokens,
            weight_bytes=weight_bytes,
        )

    def limit(self, ceilings: Ceilings) -> float:
        """Tokens a second, if it took only the multiplying, or one read of the weights a step."""
        multiplying = self.flops / ceilings.flops_per_second
        return self.tokens / max(multiplying, self.read_bytes / ceilings.bytes_per_second)
