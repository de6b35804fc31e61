"""Whole jobs on the cuda backend: agreement with the CPU, batch invariance, and speed.

Sheaf and transformers decode greedily, after prompts that share nothing. Sheaf is timed from its
model being loaded to its last result being stored; transformers from after a warm-up batch.
"""

import argparse
import json
import multiprocessing
import os
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from random_models import ROOT, SHAPES, write_model

LOGPROB_TOLERANCES = {"bf16": 0.1, "f32": 1e-3}


@dataclass(frozen=True)
class Load:
    batch: int
    batches: int
    prompt_tokens: int
    new_tokens: int

    def prompts(self) -> list[list[int]]:
        generator = random.Random(1)
        count = self.batch * self.batches
        return [generator.choices(range(500), k=self.prompt_tokens) for _ in range(count)]


def call_sheaf(folder: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [str(ROOT / "build" / "sheaf"), *arguments]
    environment = os.environ | {"LD_LIBRARY_PATH": os.environ["SHEAF_LIBRARIES"]}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done


def run_job(model: Path, load: Load, *flags: str) -> tuple[str, list[dict[str, Any]]]:
    """Returns what it logged, and its results."""
    with tempfile.TemporaryDirectory() as scratch:
        rows = "".join(json.dumps({"prompt_token_ids": ids}) + "\n" for ids in load.prompts())
        Path(scratch, "rows.jsonl").write_text(rows, encoding="utf-8")

        job = [f"--model={model}", "--prompts=rows.jsonl", f"--max-tokens={load.new_tokens}"]
        log = call_sheaf(scratch, "run", "--out=job", *job, *flags).stderr
        exported = call_sheaf(scratch, "export", "job").stdout
    return log, [json.loads(line) for line in exported.removesuffix("\n").split("\n")]


def on_gpu(precision: str) -> list[str]:
    return ["--backend=cuda", f"--precision={precision}"]


def distance_from_native(model: Path, precision: str, load: Load) -> float:
    """The largest difference between the log-probabilities of a prompt's token."""
    scoring = Load(4, 1, load.prompt_tokens + load.new_tokens, 0)

    def score(*flags: str) -> list[float]:
        _, results = run_job(model, scoring, *flags)
        return [logprob for result in results for logprob in result["prompt_logprobs"][1:]]

    pairs = zip(score(*on_gpu(precision)), score("--backend=native"), strict=True)
    return max(abs(found - expected) for found, expected in pairs)


def generate_on_gpu(model: Path, precision: str, load: Load, *flags: str) -> str:
    """Returns what it logged."""
    log, _ = run_job(model, load, *on_gpu(precision), "--ignore-eos", *flags)
    return log


def is_batch_invariant(model: Path, precision: str, load: Load) -> bool:
    """A digest covers the tokens and the bits of their log-probabilities."""
    few = Load(load.batch, 1, load.prompt_tokens, load.new_tokens // 4)
    logs = [
        generate_on_gpu(model, precision, few, "--top-k=50", f"--max-batch={size}")
        for size in (1, 7, load.batch)
    ]
    return len({re.findall(r"digest (\w+)", log)[-1] for log in logs}) == 1


def rate_of_sheaf(model: Path, precision: str, load: Load) -> float:
    log = generate_on_gpu(model, precision, load, "--temperature=0", f"--max-batch={load.batch}")
    return float(re.findall(r"\(([\d.]+) tokens/s\)", log)[-1])


def rate_of_transformers(model: Path, precision: str, load: Load, device: str) -> float:
    import torch
    from transformers import AutoModelForCausalLM

    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    network = AutoModelForCausalLM.from_pretrained(model).to(device, dtype).eval()
    network.generation_config.eos_token_id = None

    def generate(ids: torch.Tensor) -> int:
        options = {"max_new_tokens": load.new_tokens, "do_sample": False, "pad_token_id": 0}
        output = network.generate(ids, attention_mask=torch.ones_like(ids), **options)
        return int(output[:, load.prompt_tokens :].cpu().numel())

    batches = torch.tensor(load.prompts(), device=device).split(load.batch)
    generate(batches[0])
    started = time.perf_counter()
    return sum(map(generate, batches)) / (time.perf_counter() - started)


def report(model: Path, precision: str, load: Load, peer_device: str | None) -> bool:
    distance = distance_from_native(model, precision, load)
    agrees = distance <= LOGPROB_TOLERANCES[precision]
    is_invariant = is_batch_invariant(model, precision, load)
    rate = rate_of_sheaf(model, precision, load)

    line = f"{model.name}, {precision}: {'agrees' if agrees else 'DISAGREES'} with native"
    line += f" (off by {distance:.1g}); {'' if is_invariant else 'NOT '}batch-invariant"
    line += f"; {rate:.0f} tokens/s"

    if peer_device is not None:
        # In a process that ends, and so gives the GPU's memory back.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            peer = pool.apply(rate_of_transformers, (model, precision, load, peer_device))
        line += f", {rate / peer:.2f} times transformers' {peer:.0f}"
    print(line, flush=True)
    return agrees and is_invariant


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toy", action="store_true", help="tiny sizes, and the peer on the CPU")
    parser.add_argument("--without-peer", action="store_true")
    arguments = parser.parse_args()

    load = Load(8, 2, 8, 8) if arguments.toy else Load(256, 8, 32, 128)
    peer_device = None if arguments.without_peer else "cpu" if arguments.toy else "cuda"
    print(load, flush=True)

    verdicts = []
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            model = Path(scratch, shape.name)
            write_model(shape, arguments.toy, model)
            verdicts += [report(model, name, load, peer_device) for name in LOGPROB_TOLERANCES]
    raise SystemExit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
