"""Models of real shapes and random bf16 weights, written with the standard library alone."""

import json
import math
import random
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SMALL_TOKENIZER = ROOT / "tests" / "fixtures" / "models" / "tiny-gpt2" / "tokenizer.json"
RUN_LENGTH = 1_000_003  # a prime, so that no two rows of a matrix are alike

Config = dict[str, Any]
Tensors = dict[str, list[int]]


def gpt2_tensors(config: Config) -> Tensors:
    width = config["n_embd"]
    linears = {
        "attn.c_attn": [width, 3 * width],
        "attn.c_proj": [width, width],
        "mlp.c_fc": [width, 4 * width],
        "mlp.c_proj": [4 * width, width],
    }
    modules = {"ln_f": [width]}
    for layer in range(config["n_layer"]):
        for name, shape in (linears | {"ln_1": [width], "ln_2": [width]}).items():
            modules[f"h.{layer}.{name}"] = shape

    tensors = {"wte.weight": [config["vocab_size"], width], "wpe.weight": [1024, width]}
    for name, shape in modules.items():
        tensors |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return {f"transformer.{name}": shape for name, shape in tensors.items()}


def qwen3_tensors(config: Config) -> Tensors:
    width, inner, head = config["hidden_size"], config["intermediate_size"], config["head_dim"]
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    attention = {
        "q_proj": [queries, width],
        "k_proj": [keys, width],
        "v_proj": [keys, width],
        "o_proj": [width, queries],
        "q_norm": [head],
        "k_norm": [head],
    }
    mlp = {"gate_proj": [inner, width], "up_proj": [inner, width], "down_proj": [width, inner]}

    modules = {"embed_tokens": [config["vocab_size"], width], "norm": [width]}
    for layer in (f"layers.{index}" for index in range(config["num_hidden_layers"])):
        modules |= {f"{layer}.self_attn.{name}": shape for name, shape in attention.items()}
        modules |= {f"{layer}.mlp.{name}": shape for name, shape in mlp.items()}
        modules |= {f"{layer}.{name}_layernorm": [width] for name in ("input", "post_attention")}
    return {f"model.{name}.weight": shape for name, shape in modules.items()}


@dataclass(frozen=True)
class Shape:
    name: str
    list_tensors: Callable[[Config], Tensors]
    config: Config
    toy: Config  # what differs at toy size


SHAPES = [
    Shape(
        "GPT-2",
        gpt2_tensors,
        {"model_type": "gpt2", "vocab_size": 50257, "n_embd": 768, "n_head": 12, "n_layer": 12},
        {"vocab_size": 601, "n_embd": 48, "n_head": 2, "n_layer": 1},
    ),
    Shape(
        "Qwen3-0.6B",
        qwen3_tensors,
        {
            "model_type": "qwen3",
            "vocab_size": 151936,
            "hidden_size": 1024,
            "intermediate_size": 3072,
            "num_hidden_layers": 28,
            "num_attention_heads": 16,
            "num_key_value_heads": 8,
            "head_dim": 128,
            "rope_theta": 1e6,
        },
        {
            "vocab_size": 640,
            "hidden_size": 32,
            "intermediate_size": 96,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
        },
    ),
]


def as_bf16(value: float) -> bytes:
    return struct.pack("<f", value)[2:]


def write_weights(path: Path, tensors: Tensors) -> None:
    """A norm's gains are 1. The other tensors are cut from one endless run of random numbers."""
    generator = random.Random(0)
    run = b"".join(as_bf16(generator.gauss(0, 0.02)) for _ in range(RUN_LENGTH))

    index: dict[str, object] = {"__metadata__": {"format": "pt"}}
    data = bytearray()
    for name, shape in tensors.items():
        size, start = 2 * math.prod(shape), len(data)
        index[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, start + size]}
        if len(shape) == 1 and name.endswith("weight"):
            data += as_bf16(1) * shape[0]
        else:
            data += (run * (size // len(run) + 2))[start % len(run) :][:size]

    header = json.dumps(index).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)


def write_model(shape: Shape, is_toy: bool, folder: Path) -> None:
    tokenizer = json.loads(SMALL_TOKENIZER.read_text(encoding="utf-8"))
    eos = tokenizer["added_tokens"][-1]
    config = shape.config | (shape.toy if is_toy else {})
    config |= {"tie_word_embeddings": True, "bos_token_id": eos["id"], "eos_token_id": eos["id"]}

    vocabulary = tokenizer["model"]["vocab"]
    vocabulary[eos["content"]] = eos["id"]
    vocabulary |= {f"word{token}": token for token in range(len(vocabulary), config["vocab_size"])}

    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
    write_weights(folder / "model.safetensors", shape.list_tensors(config))
