"""A prompt of 32,000 tokens, and what its cache takes at each precision."""

import json
import subprocess
import sys

import numpy as np
import pytest
from files import write_rows
from random_models import HEAD_SIZE, LAYERS, RandomModel
from test_device import profile

pytestmark = pytest.mark.release_only

MIB = 1 << 20
SHORT, LONG = 2000, 32000
ELEMENTS_PER_TOKEN = LAYERS * 2 * HEAD_SIZE  # a key and a value in each layer

# A child's peak counts the process that it was forked from, so that must be a small one.
MEASURE = """
import os, resource, sys
assert os.spawnv(os.P_WAIT, sys.argv[1], sys.argv[1:]) == 0
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    made = RandomModel("llama", width=64, heads=1, kv_heads=1)
    return made.save(tmp_path_factory.mktemp("long") / "model")


def job(model, length, precision, tmp_path):
    ids = np.random.default_rng(1).integers(1, 500, length).tolist()
    prompts = write_rows(tmp_path / f"{length}.jsonl", [{"prompt_token_ids": ids}])
    return ["--model", model, "--prompts", prompts, "--precision", precision, "--max-tokens", 1]


def peak_bytes(command):
    output = subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *command])
    return int(output.splitlines()[-1])


def test_memory_grows_linearly_and_both_precisions_agree(sheaf, model, tmp_path):
    logprobs = {}
    for precision, element_bytes in [("f32", 4), ("int8", 1.1)]:
        peaks = {}
        for length in (SHORT, LONG):
            out = tmp_path / f"{precision}-{length}"
            flags = ["--threads", 2, "--workers", 1, "--logprobs", 20, "--out", out]
            command = sheaf.command("run", *job(model, length, precision, tmp_path), *flags)
            peaks[length] = peak_bytes(command)

        # One float for each pair of positions would be 2 GB. Two threads' scores are 12 MiB at f32.
        cache_bytes = (LONG - SHORT) * ELEMENTS_PER_TOKEN * element_bytes
        assert peaks[LONG] - peaks[SHORT] < cache_bytes + 24 * MIB

        [result] = sheaf.export(out)
        assert result["prompt_tokens"] == LONG
        logprobs[precision] = [entry["logprob"] for entry in result["top_logprobs"][0]]

    assert logprobs["int8"] == pytest.approx(logprobs["f32"], abs=0.05)


def test_the_int8_cache_takes_little_more_than_a_byte_an_element(sheaf, model, tmp_path):
    done = sheaf("run", *job(model, SHORT, "int8", tmp_path), "--workers", 1, "--profile")
    assert 1 < profile(done)["cache_bytes"] / (SHORT * ELEMENTS_PER_TOKEN) < 1.1


def test_the_check_and_the_budget_count_the_smaller_cache(sheaf, model, tmp_path):
    def least_bytes(length, precision):
        done = sheaf("check", *job(model, length, precision, tmp_path), "--json")
        return json.loads(done.stdout)["least_memory_bytes"]

    elements = (LONG - SHORT) * ELEMENTS_PER_TOKEN
    least = least_bytes(LONG, "int8")
    assert 1 < (least - least_bytes(SHORT, "int8")) / elements < 1.1
    assert 4 <= (least_bytes(LONG, "f32") - least_bytes(SHORT, "f32")) / elements < 4.1

    budget = ["--threads", 1, "--memory", least]
    sheaf("run", *job(model, LONG, "int8", tmp_path), *budget)
    refused = sheaf("run", *job(model, LONG, "f32", tmp_path), *budget, status=None)
    assert refused.returncode != 0 and "memory" in refused.stdout + refused.stderr
