"""Real models, against transformers and against published values."""

import json
import math
import subprocess

import numpy as np
import pytest
from files import FIXTURES
from safetensors.numpy import load_file

BACKENDS = ["native", "openblas"]


@pytest.fixture(params=["gpt2/gpt2", "gpt2/distilgpt2", "smollm2/smollm2"])
def model(request, gpt2, distilgpt2, smollm2):
    """The start of its fixtures' paths, and its folder."""
    return request.param, request.getfixturevalue(request.param.split("/")[1])


def test_published_tokens_and_probabilities(sheaf, gpt2, tmp_path):
    prompt = "AI is such an important"
    ids = json.loads(sheaf("tokenize", "--model", gpt2, input=prompt).stdout)
    assert ids == [20185, 318, 884, 281, 1593]

    out = tmp_path / "job"
    flags = ["--max-tokens", 1, "--logprobs", 5]
    sheaf("run", "--model", gpt2, "--prompt", prompt, "--out", out, *flags)
    best = sheaf.export(out)[0]["top_logprobs"][0]

    assert [token["text"] for token in best] == [
        " part",
        " player",
        " component",
        " tool",
        " piece",
    ]
    probabilities = [math.exp(token["logprob"]) for token in best]
    assert probabilities == pytest.approx([0.1391, 0.0460, 0.0330, 0.0319, 0.0260], abs=6e-5)


def test_mirostat_reaches_its_target(sheaf, gpt2, tmp_path):
    """Its authors' notebook (basusourya/mirostat) gives 2.99 bits a token with these settings."""
    rows = [{"prompt": "Claude Shannon met Alan Turing at Bell Labs in 1943."}]
    mirostat = ["--mirostat", 2, "--mirostat-tau", 3, "--mirostat-eta", 1]
    flags = [*mirostat, "--max-tokens", 200, "--ignore-eos", "--n", 4]
    results = sheaf.run_rows(gpt2, rows, tmp_path / "job", *flags)

    bits = [-result["logprob"] / math.log(2) / 200 for result in results]
    assert np.mean(bits) == pytest.approx(2.99, abs=0.05)


@pytest.mark.parametrize("backend", BACKENDS)
def test_logits_match_transformers(sheaf, model, backend):
    name, folder = model
    reference = load_file(FIXTURES / f"{name}.safetensors")
    program = sheaf.path.parent / "tests" / "logits"
    command = [program, folder, backend, "f32", *map(str, reference["ids"])]
    raw = subprocess.run(command, capture_output=True, check=True).stdout

    logits = np.frombuffer(raw, dtype=np.float32).reshape(len(reference["ids"]), -1)
    kept = np.take_along_axis(logits, reference["columns"], axis=1)
    assert np.abs(kept - reference["logits"]).max() < 1e-3


@pytest.mark.parametrize("backend", BACKENDS)
def test_greedy_tokens_match_transformers(sheaf, model, backend, tmp_path):
    name, folder = model
    lines = (FIXTURES / f"{name}-greedy.jsonl").read_text().splitlines()
    expected = [json.loads(line) for line in lines]

    out = tmp_path / "job"
    flags = ["--backend", backend, "--temperature", 0, "--max-tokens", 32, "--ignore-eos"]
    prompts = FIXTURES / "gpt2" / "prompts.txt"
    sheaf("run", "--model", folder, "--prompts", prompts, "--chat=false", "--out", out, *flags)

    assert len(expected) == 20
    assert [result["token_ids"] for result in sheaf.export(out)] == expected


def test_pythia_gives_the_greedy_text_of_transformers(sheaf, pythia, tmp_path):
    """Its log-probabilities in transformers differ by 0.003 between float32 and float64, so a text
    may take another way where two tokens are closer than that."""
    lines = (FIXTURES / "pythia" / "pythia-greedy.jsonl").read_text().splitlines()
    flags = ["--temperature", 0, "--max-tokens", 32, "--ignore-eos", "--logprobs", 2]
    prompts = FIXTURES / "gpt2" / "prompts.txt"
    sheaf("run", "--model", pythia, "--prompts", prompts, "--out", tmp_path / "job", *flags)

    tie_count = 0
    for result, line in zip(sheaf.export(tmp_path / "job"), lines, strict=True):
        for token, (best, second) in zip(json.loads(line), result["top_logprobs"], strict=True):
            if best["id"] != token:
                assert second["id"] == token
                assert best["logprob"] - second["logprob"] < 0.003
                tie_count += 1
                break
    assert tie_count <= 1


def test_an_instruction_model_answers_by_default(sheaf, smollm2, tmp_path):
    """The texts are transformers' greedy ones. As after many fine-tunes, the copy's
    generation_config.json names only the base model's end token."""
    model = tmp_path / "tuned"
    model.mkdir()
    for path in smollm2.iterdir():
        if path.name != "generation_config.json":
            (model / path.name).symlink_to(path)
    (model / "generation_config.json").write_text('{"eos_token_id": 0}')

    question = {"role": "user", "content": "Name the capital of Norway as JSON."}
    prefill = [question, {"role": "assistant", "content": '{"capital": "'}]
    rows = [
        {"prompt": "What is the capital of France?"},
        {"prompt": "What is the capital of Norway?"},
        {"messages": prefill, "continue_final_message": True},
    ]
    results = sheaf.run_rows(model, rows, tmp_path / "out", "--temperature", 0)
    assert [(result["text"], result["finish_reason"]) for result in results] == [
        ("The capital of France is Paris.", "stop"),
        ("The capital of Norway is Oslo.", "stop"),
        ('Oslo"}', "stop"),
    ]
    assert results[2]["prompt_tokens"] == 42


def test_a_prompts_final_space_is_scored_with_the_continuation(sheaf, distilgpt2, tmp_path):
    rows = [
        {"prompt": "The capital of Norway is", "continuation": " Oslo"},
        {"prompt": "The capital of Norway is ", "continuation": "Oslo"},
    ]
    results = sheaf.run_rows(distilgpt2, rows, tmp_path / "out")
    assert [result["logprob"] for result in results] == pytest.approx([-8.1754] * 2, abs=1e-3)
