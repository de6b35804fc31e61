"""The benchmark's workloads, and the least time in which a machine could run one."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

SENTENCES = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "gpt2" / "prompts.txt"


@dataclass(frozen=True)
class Workload:
    name: str
    prompt_count: int
    prompt_tokens: int
    new_tokens: int
    settings: dict[str, float]


WORKLOADS = [
    Workload("plain", 128, 32, 64, {"temperature": 0.8, "top_p": 0.95}),
]


def made_up_texts() -> list[str]:
    """Seeded runs of short sentences, no two of which start alike."""
    sentences = SENTENCES.read_text(encoding="utf-8").splitlines()
    generator = random.Random(0)
    return [f"{number}. " + " ".join(generator.sample(sentences, 8)) for number in range(512)]


def read_texts(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [json.loads(line)["prompt"] for line in lines if line.strip()]


def make_prompts(workload: Workload, texts: list[str], tokenizer: Tokenizer) -> list[list[int]]:
    if len(texts) < workload.prompt_count:
        raise SystemExit(f"{workload.name} needs {workload.prompt_count} prompts")
    chosen = texts[: workload.prompt_count]
    return [tokenizer.encode(text).ids[: workload.prompt_tokens] for text in chosen]


@dataclass(frozen=True)
class ModelCost:
    """How many weights a token meets: every token the layers, a generated one also the head."""

    layer_weights: int
    head_weights: int

    @staticmethod
    def of(folder: Path) -> "ModelCost":
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        width = config["n_embd"]
        inner = config.get("n_inner") or 4 * width
        per_layer = 4 * width * width + 2 * width * inner
        return ModelCost(config["n_layer"] * per_layer, config["vocab_size"] * width)


@dataclass(frozen=True)
class Ceilings:
    flops_per_second: float
    bytes_per_second: float


def count_prefixes(prompts: list[list[int]]) -> int:
    return len({tuple(ids[:end]) for ids in prompts for end in range(1, len(ids) + 1)})


def floor_seconds(
    workload: Workload, prompts: list[list[int]], cost: ModelCost, ceilings: Ceilings
) -> float:
    """The larger of the time to multiply and the time to read the weights once per step.

    Each distinct prefix counts once, a sequence's last token is never run, and attention is free.
    """
    generated = len(prompts) * workload.new_tokens
    positions = count_prefixes(prompts) + generated - len(prompts)
    flops = 2 * (positions * cost.layer_weights + generated * cost.head_weights)
    size = 4 * (cost.layer_weights + cost.head_weights) * workload.new_tokens
    return max(flops / ceilings.flops_per_second, size / ceilings.bytes_per_second)
