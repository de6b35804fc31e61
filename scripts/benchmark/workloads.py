"""The benchmark's workloads, and the least time in which a machine could run one."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

SENTENCES = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "gpt2" / "prompts.txt"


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

WORKLOADS = [
    Workload("plain", 128, 32, 64, [NUCLEUS]),
    Workload("fewshot", 128, 32, 16, [GREEDY], prefix_tokens=512),
    Workload("sweep", 8, 256, 32, GRID),
    Workload("beam", 32, 32, 32, [{"num_beams": 4}]),
    Workload("guided", 32, 32, 32, [NUCLEUS | {"guidance_scale": 1.5}]),
    Workload("single", 1, 32, 128, [GREEDY]),
    Workload("copy", 1, 32, 128, [GREEDY], copies=True),
]


def made_up_texts() -> list[str]:
    """Seeded runs of short sentences, no two of which start alike."""
    sentences = SENTENCES.read_text(encoding="utf-8").splitlines()
    generator = random.Random(0)
    return [f"{number}. " + " ".join(generator.sample(sentences, 8)) for number in range(512)]


def read_texts(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [json.loads(line)["prompt"] for line in lines if line.strip()]


def tokens_from(texts: list[str], first: int, count: int, tokenizer: Tokenizer) -> list[int]:
    """A text cut to `count` tokens, or drawn out to that with the texts after it."""
    ids: list[int] = []
    while len(ids) < count:
        ids += tokenizer.encode(texts[first % len(texts)] + " ").ids
        first += 1
    return ids[:count]


def make_prompts(workload: Workload, texts: list[str], tokenizer: Tokenizer) -> list[list[int]]:
    if len(texts) < workload.prompt_count:
        raise SystemExit(f"{workload.name} needs {workload.prompt_count} prompts")

    prefix = tokens_from(texts, workload.prompt_count, workload.prefix_tokens, tokenizer)
    prompts = [
        prefix + tokens_from(texts, index, workload.prompt_tokens, tokenizer)
        for index in range(workload.prompt_count)
    ]
    # A passage and then its start again: the model goes on to copy the rest, over and over.
    return [ids + ids[:8] for ids in prompts] if workload.copies else prompts


@dataclass(frozen=True)
class ModelCost:
    """How many weights a token meets: every token the layers, a generated one also the head."""

    layer_weights: int
    head_weights: int
    weight_bytes: int

    @staticmethod
    def of(folder: Path) -> "ModelCost":
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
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


def floor_seconds(
    workload: Workload, prompts: list[list[int]], cost: ModelCost, ceilings: Ceilings
) -> float:
    """The larger of the time to multiply and the time to read the weights once per step.

    Each distinct prefix counts once, a sequence's last token is never run, and attention is free.
    """
    sequences = len(prompts) * len(workload.points) * workload.lanes
    later_rows = sequences * (workload.new_tokens - 1)
    first_rows = len(prompts) * (2 if "guidance_scale" in workload.points[0] else 1)
    generated = first_rows + later_rows
    positions = count_prefixes(prompts) + first_rows - len(prompts) + later_rows
    flops = 2 * (positions * cost.layer_weights + generated * cost.head_weights)
    size = cost.weight_bytes * (cost.layer_weights + cost.head_weights) * workload.new_tokens
    return max(flops / ceilings.flops_per_second, size / ceilings.bytes_per_second)
