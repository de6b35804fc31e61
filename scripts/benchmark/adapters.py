"""Measures what LoRA adapters cost: a batch whose rows have several, against one without any.

The adapters are random, of one rank on every linear map of every layer, and in float32, as PEFT
saves them. Rounds alternate between the two, and the figure is the median of their ratios.
"""

import argparse
import json
import math
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
from sheaf_runs import pull, time_trial
from weights import Shapes, layer_shapes, write_safetensors
from workloads import WORKLOADS, Trial, made_up_texts, make_trial, read_config

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
PRECISIONS = ["f32", "int8"]


def factor_shapes(model: Path, rank: int) -> Shapes:
    config = read_config(model)
    maps = {name: shape for name, shape in layer_shapes(config).items() if len(shape) == 2}

    shapes = {}
    for layer in range(config["num_hidden_layers"]):
        for name, (outputs, inputs) in maps.items():
            module = f"base_model.model.model.layers.{layer}.{name}"
            shapes[f"{module}.lora_A.weight"] = [rank, inputs]
            shapes[f"{module}.lora_B.weight"] = [outputs, rank]
    return shapes


def write_adapter(model: Path, rank: int, seed: int, folder: Path) -> Path:
    folder.mkdir()
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": 2 * rank}
    (folder / "adapter_config.json").write_text(json.dumps(config), encoding="utf-8")

    generator = np.random.default_rng(seed)
    shapes = factor_shapes(model, rank)
    factors = (
        (generator.standard_normal(math.prod(shape), np.float32) / 100).tobytes()
        for shape in shapes.values()
    )
    write_safetensors(folder / "adapter_model.safetensors", "F32", shapes, factors)
    return folder


def measure(trial: Trial, adapters: list[Path], precision: str, rounds: int) -> str:
    options = {"precision": precision}
    adapted = replace(trial, adapters=adapters)
    pairs = [(time_trial(trial, options), time_trial(adapted, options)) for _ in range(rounds)]

    without, with_them = (
        median(timing.rate for timing in side) for side in zip(*pairs, strict=True)
    )
    costs = [100 * (plain.rate / other.rate - 1) for plain, other in pairs]
    return (
        f"{precision}: {without:.0f} tokens/s without adapters, {with_them:.0f} with "
        f"{len(adapters)}; {median(costs):.1f}% more time ({min(costs):.1f} to {max(costs):.1f})"
    )


def main() -> None:
    workloads = {workload.name: workload for workload in WORKLOADS}
    parser = argparse.ArgumentParser(prog="scripts/bench adapters", description=__doc__)
    add = parser.add_argument
    add("--model", default=MODEL, help=f"of Llama's layout; the default is {MODEL}")
    add("--workload", choices=workloads, default="short")
    add("--precision", action="append", choices=PRECISIONS, help="the default is both")
    add("--adapters", type=int, default=8, help="how many; rows take them in turn")
    add("--rank", type=int, default=16)
    add("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    model = pull(arguments.model)
    trial = make_trial(workloads[arguments.workload], made_up_texts(), model)
    with tempfile.TemporaryDirectory() as scratch:
        adapters = [
            write_adapter(model, arguments.rank, seed, Path(scratch, str(seed)))
            for seed in range(arguments.adapters)
        ]
        for precision in arguments.precision or PRECISIONS:
            print(measure(trial, adapters, precision, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
