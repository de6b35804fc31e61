"""Each family as llama.cpp's converter stores it, and the metadata that Sheaf refuses."""

import json
import math
import re
import subprocess

import numpy as np
import pytest
from gguf_files import (
    ARRAYS,
    BLANKS,
    CASES,
    F32,
    Q8_0,
    Q8_0_BLOCK,
    Gguf,
    Tensor,
    converted,
    save_converted,
    source_of,
)

SAMPLED_LOGITS = np.s_[4::4, ::21]


def compute_logits(sheaf, model, ids, precision="f32"):
    command = [sheaf.path.parent / "tests" / "logits", model, "native", precision, *map(str, ids)]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr
    return np.frombuffer(done.stdout, np.float32).reshape(len(ids), -1)


@pytest.mark.parametrize("case", CASES)
def test_a_converted_model_matches_transformers(sheaf, case, tmp_path):
    ids = json.loads((source_of(case) / "reference.json").read_text())["token_ids"]
    model = save_converted(case, tmp_path)

    logits = compute_logits(sheaf, model, ids)
    assert np.abs(logits[SAMPLED_LOGITS] - ARRAYS[f"{case}/logits"]).max() < 1e-4
    sheaf("check", "--model", model, "--prompt", "a")


def fill_blank(case):
    """A model with random Q8_0 matrices, and its dequantised copy."""
    random = np.random.default_rng(0)
    model = Gguf.parse(ARRAYS[f"{case}/blank"].tobytes())
    copy = Gguf(model.metadata, dict(model.tensors))

    for name, tensor in model.tensors.items():
        count = math.prod(tensor.sizes)
        if tensor.type == Q8_0:
            blocks = np.empty(count // 32, Q8_0_BLOCK)
            blocks["scale"] = random.uniform(0.001, 0.002, len(blocks))
            blocks["codes"] = random.integers(-127, 128, (len(blocks), 32))
            floats = blocks["scale"][:, None].astype(np.float32) * blocks["codes"]
            tensor.data = blocks.tobytes()
            copy.tensors[name] = Tensor(tensor.sizes, F32, floats.tobytes())
        elif not any(tensor.data):
            floats = random.normal(0, 0.1, count)
            tensor.type, tensor.data = F32, floats.astype(np.float32).tobytes()
    return model, copy


@pytest.mark.parametrize("case", BLANKS)
def test_quantised_matrices_are_rearranged_as_floats_are(sheaf, case, tmp_path):
    model, copy = fill_blank(case)
    assert model.tensors["token_embd.weight"].type == Q8_0
    quantised = model.save(tmp_path / "quantised.gguf")
    ids = range(5, 500, 45)

    expected = compute_logits(sheaf, copy.save(tmp_path / "copy.gguf"), ids)
    assert np.array_equal(compute_logits(sheaf, quantised, ids), expected)
    rounded = compute_logits(sheaf, quantised, ids, "int8")
    assert np.median(np.abs(rounded - expected)) < 0.05 * expected.std()


@pytest.mark.parametrize(
    ("case", "changes", "cause"),
    [
        ("llama", {"general.architecture": "mamba"}, 'architecture "mamba".* runs .*llama'),
        ("llama", {"general.architecture": None}, "general.architecture is missing"),
        ("llama", {"general.type": "adapter"}, "LoRA adapter in GGUF"),
        ("llama", {"general.architecture": "clip"}, "mmproj"),
        ("llama", {"llama.attention.clamp_kqv": 8.0}, "key llama.attention.clamp_kqv is not"),
        ("llama", {"llama.attention.causal": False}, "key llama.attention.causal is not"),
        ("llama", {"llama.rope.scaling.type": "dynamic"}, 'scaling.type "dynamic" is not'),
        ("llama", {"llama.block_count": None}, "llama.block_count is missing"),
        ("llama", {"llama.block_count": 1}, r"tensor blk\.1\."),
        ("llama", {"llama.embedding_length": "24"}, "embedding_length must be a whole number"),
        ("llama", {"llama.attention.head_count": [6, 3]}, "head_count must be the same in every"),
        ("llama", {"llama.feed_forward_length": 7}, r"gate_proj.*expected \[7, 24\]"),
        ("gemma3", {"gemma3.attn_logit_softcapping": 50.0}, "gemma3.attn_logit_softcapping"),
        ("glm4-moe", {"glm4moe.expert_gating_func": 1}, "expert_gating_func is supported only"),
    ],
)
def test_what_would_change_the_maths_is_refused_by_name(sheaf, case, changes, cause, tmp_path):
    model = converted(case, changes).save(tmp_path / "tiny.gguf")
    said = sheaf("check", "--model", model, "--prompt", "a", status=2).stderr
    assert re.search(cause, said), said


@pytest.mark.parametrize(
    ("name", "number", "cause"),
    [
        ("blk.0.attn_q.scale", F32, "tensor blk.0.attn_q.scale is not supported"),
        ("blk.0.attn_q_norm.weight", F32, "never reads.*q_norm.weight"),
        ("blk.0.attn_v.weight", 16, "blk.0.attn_v.weight: the type IQ2_XXS is not supported.*Q4_K"),
        ("blk.0.attn_v.weight", 99, "blk.0.attn_v.weight: the type 99 is unknown"),
    ],
)
def test_a_tensor_that_is_not_understood_is_refused_by_name(sheaf, name, number, cause, tmp_path):
    model = converted("llama")
    model.tensors[name] = Tensor((8,), number, bytes(32))
    path = model.save(tmp_path / "tiny.gguf")
    said = sheaf("check", "--model", path, "--prompt", "a", status=2).stderr
    assert re.search(cause, said), said


def test_keys_that_change_nothing_are_allowed(sheaf, tmp_path):
    notes = {"llama.expert_count": 0, "llama.attention.causal": True, "quantize.imatrix.file": "a"}
    model = converted("llama", notes).save(tmp_path / "tiny.gguf")
    sheaf("check", "--model", model, "--prompt", "a")
