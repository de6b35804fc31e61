"""Measures what int8 costs: its KL divergence from f32 over the whole vocabulary, and perplexity.

The passages are joined and cut into windows, and every position of each window is scored. What f32
gives is kept under BENCH_HOME, in 2 bytes for each position and token of the vocabulary.
"""

import argparse
import hashlib
import json
import math
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from daemon import ROOT
from install import converted_path
from numpy.typing import NDArray
from sheaf_runs import GPT2, pull
from tables import print_table
from tokenizers import Tokenizer
from workloads import context_length, read_config, read_rows

LOGITS_PROGRAM = ROOT / "build" / "tests" / "logits"
FIRST_RANGE = 256  # of positions; each later range ends at twice the end of the one before

Array = NDArray[Any]


def cut_windows(model: Path, passages: Path, positions: int, tokens: int) -> list[list[int]]:
    """Each window has one token more than it has positions: the last is only predicted."""
    text = "".join(row["prompt"] + row.get("reference", "\n") for row in read_rows(passages))
    ids = Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids

    needed = math.ceil(tokens / positions) * positions
    if len(ids) <= needed:
        raise SystemExit(f"{passages} has {len(ids):,} tokens, and {needed + 1:,} are needed")
    return [ids[first : first + positions + 1] for first in range(0, needed, positions)]


def compute_logits(model: Path, precision: str, ids: list[int]) -> Array:
    command = [str(word) for word in (LOGITS_PROGRAM, model, "native", precision, *ids)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        raw = process.stdout.read(4 * len(ids) * read_config(model)["vocab_size"])
    if process.returncode != 0:
        raise SystemExit(f"{model} failed at {precision}")
    return np.frombuffer(raw, np.float32).reshape(len(ids), -1)


def exact_logits(model: Path, ids: list[int]) -> Array:
    """Each row's best is 0, so that float16 is most exact for the likely tokens."""
    digest = hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:16]
    path = converted_path(model, f"logits-{digest}.npy")
    if not path.exists():
        logits = compute_logits(model, "f32", ids)
        partial = path.with_suffix(".partial.npy")
        np.save(partial, (logits - logits.max(1, keepdims=True)).astype(np.float16))
        partial.replace(path)
    return np.asarray(np.load(path, mmap_mode="r"))


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max()
    return np.asarray(shifted - np.log(np.exp(shifted).sum()))


def compare_position(exact: Array, reduced: Array, target: int) -> list[float]:
    """The divergence, both losses, and whether the best token is the same."""
    exact, reduced = log_softmax(exact.astype(np.float32)), log_softmax(reduced)
    divergence = (np.exp(exact) * (exact - reduced)).sum()
    return [divergence, -exact[target], -reduced[target], exact.argmax() == reduced.argmax()]


def compare_window(model: Path, window: list[int]) -> list[list[float]]:
    ids, targets = window[:-1], window[1:]
    exact, reduced = exact_logits(model, ids), compute_logits(model, "int8", ids)
    return list(map(compare_position, exact, reduced, targets))


def summary_row(scores: Array, first: int, end: int) -> list[str]:
    """`scores` is indexed by window and position."""
    chosen = scores[:, first:end].reshape(-1, scores.shape[2])
    divergence, exact_loss, reduced_loss, same_best = chosen.mean(0).tolist()
    return [
        f"{first:,} to {end - 1:,}",
        f"{len(chosen):,}",
        f"{divergence:.5f}",
        f"{np.quantile(chosen[:, 0], 0.99):.4f}",
        f"{math.exp(exact_loss):.3f}",
        f"{math.exp(reduced_loss):.3f}",
        f"{math.expm1(reduced_loss - exact_loss):+.2%}",
        f"{same_best:.1%}",
    ]


def print_summary(scores: Array) -> None:
    positions = scores.shape[1]
    rows, first = [], 0
    while first < positions:
        end = min(max(2 * first, FIRST_RANGE), positions)
        rows.append(summary_row(scores, first, end))
        first = end

    heads = ["positions", "tokens", "mean KL", "99th percentile"]
    heads += ["perplexity at f32", "at int8", "change", "same best token"]
    print_table(heads, [*rows, summary_row(scores, 0, positions)])


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench accuracy", description=__doc__)
    add = parser.add_argument
    add("passages", type=Path, help="JSONL with a `prompt` in each row, and maybe a `reference`")
    add("--model", default=GPT2)
    add("--tokens", type=int, default=20_000, help="at least this many, in whole windows")
    add("--positions", type=int, default=4096, help="of a window, if the model's context allows")
    arguments = parser.parse_args()
    if min(arguments.tokens, arguments.positions) < 1:
        parser.error("--tokens and --positions must be positive")

    model = pull(arguments.model)
    positions = min(arguments.positions, context_length(model))
    windows = cut_windows(model, arguments.passages, positions, arguments.tokens)
    print_summary(np.array([compare_window(model, window) for window in windows], np.float64))


if __name__ == "__main__":
    main()
