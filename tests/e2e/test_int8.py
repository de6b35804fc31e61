"""`--precision int8`: close to float32, and the same bits however it is run."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from files import FIXTURES
from safetensors.numpy import load_file
from scipy.special import log_softmax

pytestmark = pytest.mark.release

INT8 = ["--precision", "int8"]
TINY_MODELS = ["gpt2", "llama", "llama-biased", "mistral", "qwen2", "qwen3", "gemma3"]


def score(sheaf, model, prompts, out, *flags):
    """The log-probability of each token of the prompts but their first."""
    rows = "".join(json.dumps({"prompt_token_ids": ids}) + "\n" for ids in prompts)
    scoring = ["--prompts", "-", "--max-tokens", 0, "--prompt-logprobs", "--out", out]
    sheaf("run", "--model", model, *scoring, *flags, input=rows)
    return np.concatenate([result["prompt_logprobs"][1:] for result in sheaf.export(out)])


@pytest.mark.parametrize("name", TINY_MODELS)
def test_tiny_models_stay_close_to_transformers(sheaf, name, tmp_path):
    model = FIXTURES / "models" / f"tiny-{name}"
    ids = json.loads((model / "reference.json").read_text())["token_ids"]
    logprobs = log_softmax(load_file(model / "reference.safetensors")["logits"], axis=-1)
    expected = logprobs[np.arange(len(ids) - 1), ids[1:]]

    errors = score(sheaf, model, [ids], tmp_path / "job", *INT8) - expected
    assert 1e-4 < errors.std() < 0.05 * expected.std()


@pytest.mark.parametrize("name", ["gpt2", "qwen3"])
@pytest.mark.release_only
def test_bits_depend_on_nothing_about_the_run(sheaf, name, tmp_path):
    job = ["run", "--model", FIXTURES / "models" / f"tiny-{name}", *INT8, "--logprobs", 2]
    job += ["--prompts", FIXTURES / "gpt2" / "prompts.txt", "--limit", 20, "--max-tokens", 20]
    ways = [
        ["--threads", 3],
        ["--isa", "portable", "--threads", 1, "--max-batch", 1, "--no-prefix-cache"],
        ["--workers", 2, "--max-batch", 7, "--draft-ngram", 2],
    ]
    if "avx2" in Path("/proc/cpuinfo").read_text():
        ways.append(["--isa", "avx2"])

    exports = set()
    for number, flags in enumerate(ways):
        sheaf(*job, *flags, "--out", tmp_path / str(number))
        exports.add(sheaf("export", tmp_path / str(number)).stdout)
    assert len(exports) == 1


def test_it_is_a_numerics_class_of_its_own(sheaf, tiny_model, tmp_path):
    job = ["run", "--model", tiny_model, "--prompt", "It was", "--out", tmp_path / "job"]
    sheaf(*job, *INT8)
    assert "precision" in sheaf(*job, "--precision", "f32", status=2).stderr
    assert "no precision" in sheaf(*job, *INT8, "--backend", "openblas", status=2).stderr


@pytest.mark.parametrize("name", ["gpt2", "smollm2"])
def test_perplexity_rises_by_under_two_percent(sheaf, name, gpt2, smollm2, tmp_path):
    """On the model's own samples, where the rise is the divergence from it and so cannot cancel."""
    model = {"gpt2": gpt2, "smollm2": smollm2}[name]
    sampling = ["--prompt", "The", "--n", 16, "--max-tokens", 48, "--ignore-eos"]
    sheaf("run", "--model", model, *sampling, "--out", tmp_path / "samples")
    texts = [result["token_ids"] for result in sheaf.export(tmp_path / "samples")]

    exact = score(sheaf, model, texts, tmp_path / "f32")
    rough = score(sheaf, model, texts, tmp_path / "int8", *INT8)
    assert math.exp((exact - rough).mean()) < 1.02
    assert (exact - rough).std() < 0.2
