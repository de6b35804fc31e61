"""Measures what models cost: bf16 against float32, a large model, and long prompts.

The large model has random weights, and needs 7 GB of disk in the temporary folder.
"""

import argparse
import json
import math
import shutil
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from sheaf_runs import pull, time_trial
from workloads import GREEDY, Timing, Trial, Workload

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROUNDS = 7

# The shape of Llama 3.2 3B.
LARGE_CONFIG = {
    "vocab_size": 128256,
    "hidden_size": 3072,
    "intermediate_size": 8192,
    "num_hidden_layers": 28,
    "num_attention_heads": 24,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
}

Shapes = dict[str, list[int]]


def write_safetensors(path: Path, dtype: str, shapes: Shapes, chunks: Iterator[bytes]) -> None:
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + math.prod(shape) * (4 if dtype == "F32" else 2)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}

    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.writelines(chunks)


def write_float32_copy(model: Path, folder: Path) -> None:
    shutil.copytree(model, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    with (model / "model.safetensors").open("rb") as file:
        header = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
        header.pop("__metadata__", None)
        in_order = sorted(header, key=lambda name: header[name]["data_offsets"])

        chunks = iter(lambda: file.read(1 << 22), b"")
        wide = (
            (np.frombuffer(part, np.uint16).astype(np.uint32) << 16).tobytes() for part in chunks
        )
        shapes = {name: header[name]["shape"] for name in in_order}
        write_safetensors(folder / "model.safetensors", "F32", shapes, wide)


def layer_shapes(config: dict[str, Any]) -> Shapes:
    """By module, in Llama's layout."""
    width, inner = config["hidden_size"], config["intermediate_size"]
    keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
    return {
        "input_layernorm": [width],
        "post_attention_layernorm": [width],
        "self_attn.q_proj": [width, width],
        "self_attn.k_proj": [keys, width],
        "self_attn.v_proj": [keys, width],
        "self_attn.o_proj": [width, width],
        "mlp.gate_proj": [inner, width],
        "mlp.up_proj": [inner, width],
        "mlp.down_proj": [width, inner],
    }


def large_shapes() -> Shapes:
    width, layer = LARGE_CONFIG["hidden_size"], layer_shapes(LARGE_CONFIG)
    shapes = {"embed_tokens.weight": [LARGE_CONFIG["vocab_size"], width], "norm.weight": [width]}
    for index in range(LARGE_CONFIG["num_hidden_layers"]):
        shapes |= {f"layers.{index}.{name}.weight": shape for name, shape in layer.items()}
    return shapes


def write_random_model(
    config: dict[str, Any], shapes: Shapes, tokenizer: Path, folder: Path
) -> int:
    """Returns the number of parameters. Every tensor repeats one long run of random weights."""
    folder.mkdir()
    shutil.copy(tokenizer, folder)
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")

    weights = np.random.default_rng(0).normal(0, 0.02, (1 << 22) + 1).astype(np.float32)
    run = (weights.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    count = sum(math.prod(shape) for shape in shapes.values())
    chunks = (run[: 2 * count - start] for start in range(0, 2 * count, len(run)))
    write_safetensors(folder / "model.safetensors", "BF16", shapes, chunks)
    return count


def run_one(model: Path, prompt_tokens: int, new_tokens: int) -> Timing:
    workload = Workload("single", 1, prompt_tokens, new_tokens, [GREEDY])
    prompt = [100 + index * 7 % 20000 for index in range(prompt_tokens)]
    return time_trial(Trial(workload, [prompt], model), {})


def measure_width(model: Path, scratch: Path) -> None:
    write_float32_copy(model, scratch / "wide")
    pairs = [(run_one(model, 32, 128), run_one(scratch / "wide", 32, 128)) for _ in range(ROUNDS)]

    for name, timings in zip(("bf16", "float32"), zip(*pairs, strict=True), strict=True):
        rate = median(timing.rate for timing in timings)
        print(f"one sequence, {name}: {rate:.0f} tokens/s, {timings[-1].peak_bytes >> 20} MB")
    print(f"bf16 is {median(narrow.rate / wide.rate for narrow, wide in pairs):.2f} times as fast")


def measure_large(model: Path, scratch: Path) -> None:
    config = {"model_type": "llama", "tie_word_embeddings": True, **LARGE_CONFIG}
    count = write_random_model(config, large_shapes(), model / "tokenizer.json", scratch / "large")
    timing = run_one(scratch / "large", 32, 16)
    print(f"{count / 1e9:.2f} billion parameters in bf16: {timing.peak_bytes >> 20} MB")


def measure_long(model: Path, _scratch: Path) -> None:
    for length in (2000, 4000, 8000):
        timing = run_one(model, length, 1)
        print(f"a prompt of {length} tokens: {timing.peak_bytes >> 20} MB, {timing.seconds:.1f} s")


def main() -> None:
    measures = {"width": measure_width, "large": measure_large, "long": measure_long}
    parser = argparse.ArgumentParser(prog="scripts/bench weights", description=__doc__)
    parser.add_argument("--measure", action="append", choices=measures)
    chosen = parser.parse_args().measure or measures

    model = pull(SMALL_MODEL)
    for name in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            measures[name](model, Path(scratch))


if __name__ == "__main__":
    main()
