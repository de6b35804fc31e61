"""The families with experts, on tiny random models."""

import json
import re
import subprocess

import numpy as np
import pytest
import safetensors
import test_family_options
from files import MODELS
from safetensors.numpy import load_file, save_file
from test_families import assert_matches_reference, change_config, copy_model, widen
from test_family_options import IDS, check, read_config, rewrite_weights

FAMILIES = ["granitemoe", "mixtral", "qwen2-moe", "qwen3-moe", "glm4-moe", "gpt-oss"]


def read_weights(model):
    stored = safetensors.deserialize((model / "model.safetensors").read_bytes())
    return {name: widen(tensor) for name, tensor in stored}


@pytest.mark.parametrize("family", FAMILIES)
def test_both_spellings_match_transformers(sheaf, family, tmp_path):
    test_family_options.test_both_spellings_match_transformers(sheaf, family, tmp_path)


@pytest.mark.parametrize("family", FAMILIES)
def test_int8_stays_close_to_transformers(sheaf, family):
    """By the median position, since at a few the rounding makes a router choose otherwise."""
    model = MODELS / f"tiny-{family}"
    expected = load_file(model / "reference.safetensors")["logits"]
    command = [sheaf.path.parent / "tests" / "logits", model, "native", "int8", *map(str, IDS)]
    raw = subprocess.run(command, capture_output=True, check=True).stdout
    errors = np.frombuffer(raw, dtype=np.float32).reshape(expected.shape) - expected
    assert 1e-4 < np.median(errors.std(axis=1)) < 0.05 * expected.std()
    assert errors.std() < 0.15 * expected.std()


@pytest.mark.parametrize("precision", ["f32", "int8"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.release_only
def test_bits_depend_on_nothing_about_the_run(sheaf, family, precision, tmp_path):
    test_family_options.test_bits_depend_on_nothing_about_the_run(
        sheaf, family, precision, tmp_path
    )


@pytest.mark.parametrize(
    ("family", "modules"),
    [("mixtral", ["w1", "w3", "w2"]), ("qwen2-moe", ["gate_proj", "up_proj", "down_proj"])],
)
@pytest.mark.release_only
def test_single_experts_may_be_stacked_as_in_transformers_memory(sheaf, family, modules, tmp_path):
    model = copy_model(family, tmp_path)
    config = read_config(model)
    count = config.get("num_experts") or config["num_local_experts"]
    weights = {
        name.replace("block_sparse_moe", "mlp"): tensor
        for name, tensor in read_weights(model).items()
    }

    for layer in range(config["num_hidden_layers"]):
        scope = f"model.layers.{layer}.mlp.experts"
        gate, up, down = (
            np.stack([weights.pop(f"{scope}.{index}.{module}.weight") for index in range(count)])
            for module in modules
        )
        weights[f"{scope}.gate_up_proj"] = np.concatenate([gate, up], axis=1)
        weights[f"{scope}.down_proj"] = down

    save_file(weights, model / "model.safetensors")
    assert_matches_reference(sheaf, model)
    check(sheaf, model)


@pytest.mark.release_only
def test_granite_loads_under_its_published_names_and_those_in_memory(sheaf, tmp_path):
    def rename(name):
        name = name.replace("input_linear.weight", "experts.gate_up_proj")
        name = name.replace("output_linear.weight", "experts.down_proj")
        return name.replace("router.layer", "router")

    model = copy_model("granitemoe", tmp_path)
    assert "model.layers.0.block_sparse_moe.input_linear.weight" in read_weights(model)
    rewrite_weights(model, rename)
    assert_matches_reference(sheaf, model)
    check(sheaf, model)


@pytest.mark.release_only
def test_a_prediction_layer_may_follow_the_last_but_no_other(sheaf, tmp_path):
    model = copy_model("glm4-moe", tmp_path)
    weights = read_weights(model)
    last = [name for name in weights if name.startswith("model.layers.2.")]
    weights |= {name.replace(".2.", ".3.", 1): weights[name].copy() for name in last}
    save_file(weights, model / "model.safetensors")
    assert "more layers" in check(sheaf, model, status=2).stderr

    weights["model.layers.3.eh_proj.weight"] = np.ones((24, 48), np.float32)
    save_file(weights, model / "model.safetensors")
    check(sheaf, model)
    assert_matches_reference(sheaf, model)


@pytest.mark.release_only
def test_every_expert_counts_in_the_memory_that_a_job_needs(sheaf, tmp_path):
    def least_memory():
        return json.loads(check(sheaf, model, "--json").stdout)["least_memory_bytes"]

    model = copy_model("granitemoe", tmp_path)
    before = least_memory()
    many = {
        name: np.zeros((1006, *tensor.shape[1:]), np.float16)
        for name, tensor in read_weights(model).items()
        if "block_sparse_moe" in name
    }
    rewrite_weights(model, str, many)
    change_config(model, {"num_local_experts": 1006})
    assert least_memory() - before > sum(tensor.nbytes for tensor in many.values())


@pytest.mark.parametrize(
    ("family", "change", "cause"),
    [
        ("mixtral", {"num_experts_per_tok": 5}, '"num_experts_per_tok" (5) is more than the 4'),
        ("mixtral", {"num_local_experts": 2000}, '"num_local_experts" must be a whole number'),
        ("qwen2-moe", {"use_sliding_window": True}, '"use_sliding_window" is not'),
        ("qwen3-moe", {"mlp_only_layers": ["3"]}, '"mlp_only_layers" must be'),
        ("glm4-moe", {"n_group": 5}, '"n_group" (5) must divide'),
        ("glm4-moe", {"n_group": 12}, '"n_group" (12) must divide'),
        ("glm4-moe", {"topk_group": 1}, '"topk_group" (1) leaves fewer'),
        ("glm4-moe", {"first_k_dense_replace": -1}, '"first_k_dense_replace" must be'),
        ("gpt-oss", {"swiglu_limit": 0}, '"swiglu_limit" must be'),
    ],
)
def test_config_json_alone_is_enough_to_refuse(sheaf, family, change, cause, tmp_path):
    model = copy_model(family, tmp_path)
    (model / "model.safetensors").unlink()
    change_config(model, change)
    assert cause in check(sheaf, model, status=2).stderr


@pytest.mark.parametrize(
    ("family", "change", "cause"),
    [
        ("mixtral", {"num_local_experts": 3}, r"gate.weight.*expected \[3, 24\]"),
        ("granitemoe", {"intermediate_size": 10}, r"input_linear.*expected \[6, 20, 24\]"),
        ("gpt-oss", {"intermediate_size": 24}, r"gate_up_proj.*expected \[4, 24, 48\]"),
        ("qwen3-moe", {"mlp_only_layers": []}, 'no tensor "layers.3.mlp.gate.weight"'),
        ("glm4-moe", {"n_shared_experts": 1}, r"shared_experts.gate_proj.*expected \[10, 24\]"),
    ],
)
def test_weights_must_bear_out_the_configuration(sheaf, family, change, cause, tmp_path):
    model = copy_model(family, tmp_path)
    change_config(model, change)
    said = check(sheaf, model, status=2).stderr
    assert re.search(cause, said), said


@pytest.mark.parametrize(
    ("family", "change", "feature"),
    [
        ("mixtral", {}, "a mixture of experts"),
        ("gpt-oss", {"rope_parameters": {"rope_type": "default"}}, "attention sinks"),
    ],
)
@pytest.mark.release_only
def test_cuda_names_what_it_lacks_before_the_weights(sheaf, family, change, feature, tmp_path):
    test_family_options.test_cuda_names_what_it_lacks_before_the_weights(
        sheaf, family, change, feature, tmp_path
    )
