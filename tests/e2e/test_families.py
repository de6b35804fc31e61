"""The families beside GPT-2, on tiny random models that transformers saved."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import safetensors
from files import MODELS, write_rows
from safetensors.numpy import load_file, save_file

pytestmark = pytest.mark.release

FAMILIES = ["llama", "llama-biased", "mistral", "qwen2", "qwen3", "gemma3"]
SETTINGS = [
    {"top_p": 0.9, "n": 2},
    {"guidance_scale": 1.5},
    {"num_beams": 3},
    {"penalty_alpha": 0.5, "top_k": 3},
    {"amateur_model": str(MODELS / "tiny-gpt2-small"), "temperature": 0},
    {"draft_model": str(MODELS / "tiny-qwen2"), "draft_tokens": 3},
    {"prompt_logprobs": True},
]


def copy_model(family, tmp_path):
    return shutil.copytree(MODELS / f"tiny-{family}", tmp_path / "model")


def write_job(model, tmp_path):
    rows = [
        {"prompt": "The quick brown fox. " * (index % 4) + "It was", "settings": settings}
        for index, settings in enumerate(SETTINGS)
    ]
    prompts = tmp_path / "prompts.jsonl"
    write_rows(prompts, rows)
    return ["run", "--model", model, "--prompts", prompts, "--max-tokens", 30, "--logprobs", 1]


def run_and_export(sheaf, job, out, *flags):
    sheaf(*job, *flags, "--out", out)
    return sheaf.export_bytes(out)


def assert_matches_reference(sheaf, model, backend="native", reference="reference"):
    ids = json.loads((model / "reference.json").read_text())["token_ids"]
    expected = load_file(model / f"{reference}.safetensors")["logits"]
    command = [sheaf.path.parent / "tests" / "logits", model, backend, "f32", *map(str, ids)]
    raw = subprocess.run(command, capture_output=True, check=True).stdout
    logits = np.frombuffer(raw, dtype=np.float32).reshape(expected.shape)
    assert np.abs(logits - expected).max() < 1e-4


def change_config(model, change):
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | change))


@pytest.mark.parametrize("family", FAMILIES)
def test_both_spellings_match_transformers(sheaf, family, tmp_path):
    model = copy_model(family, tmp_path)
    new = (model / "config.json").read_text()
    old = (model / "config-old.json").read_text()
    assert "rope_parameters" in new
    assert "rope_parameters" not in old

    for config in (new, old):
        (model / "config.json").write_text(config)
        for backend in ("native", "openblas"):
            assert_matches_reference(sheaf, model, backend)


@pytest.mark.parametrize(
    ("family", "scaling"), [("llama", {}), ("gemma3", {"rope_type": "linear", "factor": 4.0})]
)
def test_an_old_key_that_adds_nothing_changes_nothing(sheaf, family, scaling, tmp_path):
    model = copy_model(family, tmp_path)
    change_config(model, {"rope_scaling": scaling})
    assert_matches_reference(sheaf, model)


def test_a_tied_head_may_be_stored_as_a_copy(sheaf, tmp_path):
    model = copy_model("llama", tmp_path)
    weights = model / "model.safetensors"
    tensors = {name: widen(data) for name, data in safetensors.deserialize(weights.read_bytes())}
    save_file(tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"].copy()}, weights)
    assert_matches_reference(sheaf, model)


def test_the_original_context_at_the_top_level_wins(sheaf, tmp_path):
    model = copy_model("llama", tmp_path)
    shutil.copy(model / "config-top-level.json", model / "config.json")
    assert_matches_reference(sheaf, model, reference="reference-top-level")


def test_a_broken_link_is_not_an_absent_file(sheaf, tmp_path):
    model = copy_model("llama", tmp_path)
    (model / "chat_template.jinja").symlink_to("gone")
    assert "chat_template.jinja" in sheaf("run", "--model", model, "--prompt", "a", status=1).stderr


@pytest.mark.parametrize("family", ["llama", "mistral", "qwen3", "gemma3"])
def test_every_method_keeps_its_bits(sheaf, family, tmp_path):
    job = write_job(MODELS / f"tiny-{family}", tmp_path)
    together = run_and_export(sheaf, job, tmp_path / "together", "--threads", 2)
    flags = ["--max-batch", 1, "--no-prefix-cache", "--threads", 1]
    assert run_and_export(sheaf, job, tmp_path / "alone", *flags) == together


def widen(tensor):
    if tensor["dtype"] == "F32":
        return np.frombuffer(tensor["data"], np.float32).reshape(tensor["shape"])
    if tensor["dtype"] == "BF16":
        bits = np.frombuffer(tensor["data"], dtype=np.uint16).astype(np.uint32) << 16
        return bits.view(np.float32).reshape(tensor["shape"])
    assert tensor["dtype"] == "F16"
    return np.frombuffer(tensor["data"], np.float16).astype(np.float32).reshape(tensor["shape"])


@pytest.mark.parametrize("family", ["llama", "llama-biased"])
def test_narrow_weights_give_the_bits_of_their_float32_copy(sheaf, family, tmp_path):
    model = copy_model(family, tmp_path)
    job = write_job(model, tmp_path)
    narrow = run_and_export(sheaf, job, tmp_path / "narrow")

    weights = model / "model.safetensors"
    tensors = safetensors.deserialize(weights.read_bytes())
    save_file({name: widen(tensor) for name, tensor in tensors}, weights)
    assert run_and_export(sheaf, job, tmp_path / "wide") == narrow


@pytest.mark.parametrize(
    ("family", "change", "cause"),
    [
        ("llama", {"model_type": "mamba"}, 'architecture "mamba"'),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 2}}, 'RoPE type "dynamic"'),
        ("llama", {"rope_scaling": {"type": "linear"}}, '"factor"'),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"quantization_config": {"quant_method": "gptq"}}, 'quantisation "gptq"'),
        ("llama", {"hidden_act": "relu"}, 'activation "relu"'),
        ("llama", {"num_key_value_heads": 4}, "does not divide"),
        ("llama", {"num_key_value_heads": 3}, "k_proj.weight.*expected \\[48, 24\\]"),
        ("llama", {"num_hidden_layers": 1}, "more layers"),
        ("llama", {"tie_word_embeddings": False}, 'no tensor "lm_head.weight"'),
        ("llama-biased", {"mlp_bias": False}, 'never reads.*"model.layers.0.mlp.down_proj.bias"'),
        ("qwen3", {"model_type": "llama"}, "never reads.*k_norm.weight.*4 unread"),
        ("llama", {"sliding_window": 8}, '"sliding_window" would have no effect'),
        ("llama", {"attention_chunk_size": 8}, '"attention_chunk_size" would'),
        ("llama", {"per_layer_config": {"1": {"rms_norm_eps": 1}}}, '"per_layer_config" would'),
        ("llama", {"transformers_weights": "ema.safetensors"}, '"transformers_weights" would'),
        ("gemma3", {"rope_scaling": {"factor": 2}}, '"factor" is not supported.*"default"'),
        ("llama", {"is_causal": False}, "is_causal"),
        ("mistral", {"tie_word_embeddings": True}, '"lm_head.weight" differs'),
        ("gemma3", {"rope_parameters": {"rope_type": "yarn"}}, "by layer type"),
        ("llama", {"layer_types": ["sliding_attention", "full_attention"]}, "no window"),
        ("qwen3", {"layer_types": ["linear_attention"] * 2}, 'layer type "linear_attention"'),
        ("gemma3", {"attn_logit_softcapping": 30.0}, "attn_logit_softcapping"),
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
    ],
)
def test_what_would_change_the_maths_is_refused_by_name(sheaf, family, change, cause, tmp_path):
    model = copy_model(family, tmp_path)
    change_config(model, change)

    said = sheaf("run", "--model", model, "--prompt", "a", status=2).stderr
    assert re.search(cause, said), said
