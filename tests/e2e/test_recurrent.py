"""The families with recurrent layers, on tiny random models."""

import json

import numpy as np
import pytest
import test_experts
import test_family_options as options
from files import MODELS, write_rows
from safetensors.numpy import load_file
from test_families import assert_matches_reference, change_config, copy_model
from test_family_options import IDS, change_text_config, check, read_config, rewrite_weights

WRAPPERS = ["qwen3-5", "qwen3-5-moe"]
FAMILIES = ["qwen3-next", "lfm2", *WRAPPERS]


@pytest.mark.parametrize("family", FAMILIES)
def test_both_spellings_match_transformers(sheaf, family, tmp_path):
    options.test_both_spellings_match_transformers(sheaf, family, tmp_path)


@pytest.mark.parametrize("family", ["qwen3-5", "lfm2"])
def test_int8_stays_close_to_transformers(sheaf, family):
    options.test_int8_stays_close_to_transformers(sheaf, family)


@pytest.mark.parametrize("family", ["qwen3-5-moe", "qwen3-next"])
@pytest.mark.release_only
def test_int8_with_experts_stays_close_to_transformers(sheaf, family):
    test_experts.test_int8_stays_close_to_transformers(sheaf, family)


@pytest.mark.parametrize("precision", ["f32", "int8"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.release_only
def test_bits_depend_on_nothing_about_the_run(sheaf, family, precision, tmp_path):
    options.test_bits_depend_on_nothing_about_the_run(sheaf, family, precision, tmp_path)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.release_only
def test_a_continuation_after_a_snapshot_matches_transformers(sheaf, family, tmp_path):
    """Each row's greedy token follows a prompt whose start its neighbours have too."""
    model = MODELS / f"tiny-{family}"
    logits = load_file(model / "reference.safetensors")["logits"].astype(np.float64)
    lengths = [20, 33, 35, 45]
    rows = [{"prompt_token_ids": IDS[:length]} for length in lengths]
    flags = ["--temperature", 0, "--max-tokens", 1, "--logprobs", 0]

    results = sheaf.run_rows(model, rows, tmp_path / "job", *flags)
    for length, result in zip(lengths, results, strict=True):
        last = logits[length - 1]
        assert result["token_ids"] == [last.argmax()]
        assert result["logprob"] == pytest.approx(last.max() - np.log(np.exp(last).sum()), abs=1e-4)


def test_a_drafter_that_is_often_wrong_changes_nothing(sheaf, tmp_path):
    """Both models take tokens back."""
    rows = [{"prompt_token_ids": IDS[:length]} for length in (5, 31, 32, 45)]
    flags = ["--temperature", 3, "--max-tokens", 60, "--ignore-eos", "--logprobs", 0]
    drafting = ["--draft-model", MODELS / "tiny-lfm2", "--draft-tokens", 4]

    sheaf.run_rows(MODELS / "tiny-qwen3-5", rows, tmp_path / "plain", *flags)
    sheaf.run_rows(MODELS / "tiny-qwen3-5", rows, tmp_path / "drafted", *flags, *drafting)
    assert sheaf.export_bytes(tmp_path / "drafted") == sheaf.export_bytes(tmp_path / "plain")


@pytest.mark.parametrize("prefix", ["model.", "model.language_model."])
@pytest.mark.parametrize("family", WRAPPERS)
@pytest.mark.release_only
def test_the_text_model_loads_alone_beside_a_prediction_head(sheaf, family, prefix, tmp_path):
    def rename(name):
        return None if "visual" in name else name.replace("model.language_model.", prefix)

    model = copy_model(family, tmp_path)
    check(sheaf, model)
    rewrite_weights(model, rename, {"mtp.fc.weight": np.ones((24, 48), np.float32)})
    (model / "config.json").write_text(json.dumps(read_config(model)["text_config"]))
    assert_matches_reference(sheaf, model)
    check(sheaf, model)


@pytest.mark.release_only
def test_check_counts_a_state_for_each_lane(sheaf, tmp_path):
    prompts = write_rows(tmp_path / "rows.jsonl", [{"prompt": f"Row {row}"} for row in range(80)])

    def full_batch_bytes(batch, *flags):
        job = ["--model", MODELS / "tiny-qwen3-5", "--prompts", prompts, "--max-tokens", 8]
        report = sheaf("check", *job, "--max-batch", batch, *flags, "--json").stdout
        return json.loads(report)["full_batch_memory_bytes"]

    # Two layers, each of four heads and three earlier rows of 184 channels.
    state_bytes = 2 * (4 * 10 * 36 + 3 * 184) * 4
    plain = full_batch_bytes(64)
    assert plain - full_batch_bytes(32) > 32 * state_bytes
    assert full_batch_bytes(64, "--draft-ngram", 2) - plain > 64 * state_bytes


@pytest.mark.parametrize(
    ("family", "change", "cause"),
    [
        ("qwen3-5", {"attn_output_gate": False}, '"attn_output_gate" must be true'),
        ("qwen3-5", {"output_gate_type": "sigmoid"}, '"output_gate_type" must be "silu"'),
        ("qwen3-5", {"hidden_act": "gelu_new"}, '"hidden_act" must be "silu"'),
        ("qwen3-5", {"linear_num_key_heads": 3}, '"linear_num_key_heads" (3) does not divide'),
        ("qwen3-5", {"linear_conv_kernel_dim": 1}, '"linear_conv_kernel_dim" must be at least 2'),
        ("qwen3-5", {"layer_types": ["linear_attention"] * 3}, "without any layer of attention"),
        ("qwen3-5", {"layer_types": ["linear_attention"]}, "no type for layer 1"),
        ("qwen3-5-moe", {"norm_topk_prob": False}, '"norm_topk_prob" must be true'),
        ("qwen3-5-moe", {"mlp_only_layers": [0]}, "experts in every layer"),
        ("qwen3-next", {"use_sliding_window": True}, '"use_sliding_window" must be false'),
        ("lfm2", {"layer_types": ["conv", "linear_attention"] * 2}, '"linear_attention" is not'),
        ("lfm2", {"layer_types": None, "full_attn_idxs": "1"}, '"full_attn_idxs" must be a list'),
        ("lfm2", {"block_use_swiglu": False}, '"block_use_swiglu" must be true'),
        ("lfm2", {"block_ffn_dim_multiplier": 1e30}, "no usable width"),
    ],
)
def test_config_json_alone_is_enough_to_refuse(sheaf, family, change, cause, tmp_path):
    model = copy_model(family, tmp_path)
    (model / "model.safetensors").unlink()
    (change_text_config if family in WRAPPERS else change_config)(model, change)
    assert cause in check(sheaf, model, status=2).stderr


@pytest.mark.parametrize("family", ["qwen3-5", "lfm2"])
@pytest.mark.release_only
def test_cuda_names_what_it_lacks_before_the_weights(sheaf, family, tmp_path):
    options.test_cuda_names_what_it_lacks_before_the_weights(
        sheaf, family, {}, "recurrent layers", tmp_path
    )
