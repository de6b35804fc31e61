"""Prompts far longer than a sliding window, whose old cache blocks are given back."""

import json
import random
import subprocess

import numpy as np
import pytest
from conftest import Sheaf
from files import write_rows
from test_device import expect, profile, provenances
from test_families import change_config, copy_model

# Their windows are of 19, 7 and 17 positions. Only in Mistral does every layer have one.
FAMILIES = ["mistral", "qwen2", "gemma3"]
PASS_ROWS = 768


def long_model(family, tmp_path):
    model = copy_model(family, tmp_path)
    change_config(model, {"max_position_embeddings": 8192})
    return model


def tokens(seed, count):
    return random.Random(seed).choices(range(1, 500), k=count)


def write_job(model, rows, tmp_path):
    prompts = write_rows(tmp_path / "rows.jsonl", rows)
    return ["--model", model, "--prompts", prompts, "--ignore-eos"]


def block_bytes(sheaf, model):
    """What one block takes in all groups together."""
    done = sheaf("run", "--model", model, "--prompt", "a", "--max-tokens", 1, "--profile")
    return int(profile(done)["cache_bytes"])


def every_method(model):
    """The prompts part from one another at several places, some more than a pass apart."""
    options = ["a b c " * 50, "a b c " * 40 + "d", "e f " * 70]
    methods = [
        {"top_p": 0.9, "n": 2},
        {"guidance_scale": 1.5},
        {"num_beams": 3},
        {"penalty_alpha": 0.5, "top_k": 3},
        {"draft_model": str(model), "draft_tokens": 5},
        {"prompt_logprobs": True},
        {"choice": options, "max_tokens": 400, "ignore_eos": False},
    ]
    return [
        {"prompt_token_ids": tokens(0, 150 * index) + tokens(index + 1, 200), "settings": settings}
        for index, settings in enumerate(methods)
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_greedy_text_is_that_of_a_cache_that_keeps_everything(sheaf, family, tmp_path):
    model = long_model(family, tmp_path)
    prompt = tokens(1, 900)
    flags = ["--temperature", 0, "--max-tokens", 100, "--ignore-eos", "--logprobs", 0]
    [result] = sheaf.run_rows(model, [{"prompt_token_ids": prompt}], tmp_path / "out", *flags)

    ids = prompt + result["token_ids"][:-1]
    command = [sheaf.path.parent / "tests" / "logits", model, "native", "f32", *map(str, ids)]
    raw = subprocess.run(command, capture_output=True, check=True).stdout
    logits = np.frombuffer(raw, dtype=np.float32).reshape(len(ids), -1)[-100:].astype(np.float64)
    best = logits.max(axis=1) - np.logaddexp.reduce(logits, axis=1)

    assert result["token_ids"] == logits.argmax(axis=1).tolist()
    assert result["token_logprobs"] == pytest.approx(best.tolist(), abs=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.release_only
def test_every_method_keeps_its_bits_in_little_memory_and_on_a_device(sheaf, family, tmp_path):
    model = long_model(family, tmp_path)
    job = [*write_job(model, every_method(model), tmp_path), "--max-tokens", 100, "--logprobs", 1]
    sheaf("run", *job, "--max-batch", 1, "--no-prefix-cache", "--out", tmp_path / "alone")

    least = json.loads(sheaf("check", *job, "--json").stdout)["least_memory_bytes"]
    sheaf("run", *job, "--threads", 1, "--memory", least, "--out", tmp_path / "least")
    assert sheaf.export_bytes(tmp_path / "least") == sheaf.export_bytes(tmp_path / "alone")

    deferred = Sheaf(sheaf.path.parent / "tests" / "sheaf_deferred")
    memory = {"DEFERRED_FREE_BYTES": str(100 * block_bytes(sheaf, model))}
    deferred("run", *job, "--out", tmp_path / "device", env=memory)
    assert deferred.export(tmp_path / "device") == expect(sheaf, tmp_path / "alone")

    # A lane with only windows stops growing, and so preempts no other.
    preemptions = [entry["preemptions"] for entry in provenances(deferred, tmp_path / "device")]
    assert family == "mistral" or any(preemptions)


@pytest.mark.release_only
def test_a_window_bounds_the_cache_and_its_estimate(sheaf, tmp_path):
    model = long_model("mistral", tmp_path)
    peaks, estimates = [], []
    for length in (16, 2000, 8000):
        job = [*write_job(model, [{"prompt_token_ids": tokens(1, length)}], tmp_path)]
        job += ["--max-tokens", 1]
        estimates.append(json.loads(sheaf("check", *job, "--json").stdout)["least_memory_bytes"])
        peaks.append(profile(sheaf("run", *job, "--workers", 1, "--profile"))["cache_bytes"])

    block = peaks[0]
    assert peaks[1] == peaks[2] <= (PASS_ROWS + 160) / 16 * block
    assert estimates[1] == estimates[2] >= estimates[0] + peaks[2] - 2 * block


@pytest.mark.parametrize("family", ["mistral", "gemma3"])
@pytest.mark.release_only
def test_a_prefix_far_behind_the_window_is_computed_only_twice(sheaf, family, tmp_path):
    rows = [{"prompt_token_ids": tokens(0, 320) + tokens(seed, 1700)} for seed in range(1, 6)]
    job = write_job(long_model(family, tmp_path), rows, tmp_path)
    sheaf("run", *job, "--max-tokens", 4, "--workers", 1, "--out", tmp_path / "out")

    cached = [entry["cached_tokens"] for entry in provenances(sheaf, tmp_path / "out")]
    assert sorted(cached)[2:] == [320] * 3


def test_a_rejected_draft_does_not_compute_the_prompt_again(sheaf, tmp_path):
    draft = long_model("mistral", tmp_path / "draft")
    rows = [{"prompt_token_ids": tokens(1, 1000)}]
    job = write_job(long_model("gemma3", tmp_path), rows, tmp_path)
    flags = ["--draft-model", draft, "--draft-tokens", 16, "--max-tokens", 60, "--temperature", 0]
    done = sheaf("run", *job, *flags, "--no-prefix-cache", "--profile")

    assert profile(done)["passes"] > 200
    assert profile(done)["rows"] <= 2 * (1000 + 60 * 17)
