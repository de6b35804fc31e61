"""Keys of config.json that describe other arithmetic are refused, and harmless ones are not."""

import json

import pytest
from test_families import copy_model
from test_family_options import check, read_config


def edited_model(family, path, value, tmp_path):
    """A copy in which the text model's key at this dotted path has this value."""
    model = copy_model(family, tmp_path)
    config = read_config(model)
    section = config.get("text_config", config)
    *parents, key = path.split(".")
    for parent in parents:
        section = section[parent]
    section[key] = value
    (model / "config.json").write_text(json.dumps(config))
    return model


@pytest.mark.parametrize(
    ("family", "path", "value", "verdict"),
    [
        ("gemma4", "attn_logit_softcapping", 5, "is not supported"),
        ("gemma4", "rope_parameters.sliding_attention.factor", 2, "is not supported"),
        ("gemma3", "rope_parameters.sliding_attention.factor", 2, "is not supported"),
        ("gemma3", "rope_parameters.made_up", 2, "is not supported"),
        ("qwen3-5", "attn_logit_softcapping", 5, "is not supported"),
        ("qwen3-5", "final_logit_softcapping", 2, "is not supported"),
        ("qwen3-5", "rope_parameters.made_up", 2, "is not supported"),
        ("glm4-moe", "scoring_func", "softmax", 'must be "sigmoid"'),
        ("glm4-moe", "topk_method", "greedy", 'must be "noaux_tc"'),
        ("mixtral", "scoring_func", "sigmoid", "is not supported"),
        ("olmo2", "clip_qkv", 0.1, "is not supported"),
        ("granitemoe", "position_embedding_type", "nope", "is not supported"),
        ("qwen3", "dual_chunk_attention_config", {"chunk_size": 4}, "is not supported"),
        ("phi3", "rope_parameters.long_mscale", 1.3, "is not supported"),
        ("gpt-neox", "rotary_pct", 1.0, "would have no effect"),
        ("gpt2", "position_embedding_type", "rope", 'must be "absolute"'),
    ],
)
def test_other_arithmetic_is_refused_without_weights(sheaf, family, path, value, verdict, tmp_path):
    model = edited_model(family, path, value, tmp_path)
    (model / "model.safetensors").unlink()
    assert f'"{path.split(".")[-1]}" {verdict}' in check(sheaf, model, status=2).stderr


@pytest.mark.parametrize(
    ("family", "path", "value"),
    [
        ("phi3", "auto_map", {"AutoModelForCausalLM": "modeling_phi3.Phi3ForCausalLM"}),
        ("phi3", "rope_parameters.long_mscale", 1.0),
        ("qwen3-5", "rope_parameters.mrope_section", [11, 11, 10]),
        ("gemma3", "rope_parameters.rope_type", "default"),
        ("glm4-moe", "topk_method", "noaux_tc"),
        ("olmo2", "clip_qkv", None),
        ("granitemoe", "position_embedding_type", "rope"),
        ("gpt-neox", "rotary_pct", 0.5),
    ],
)
def test_what_changes_nothing_is_accepted(sheaf, family, path, value, tmp_path):
    assert "failing   0 rows" in check(sheaf, edited_model(family, path, value, tmp_path)).stdout


def test_the_known_types_are_listed_once_and_in_order(sheaf, tmp_path):
    said = check(sheaf, edited_model("llama", "model_type", "mamba", tmp_path), status=2).stderr
    types = said.partition("Sheaf runs ")[2].strip().split(", ")
    assert {"gpt2", "mistral3"} < set(types)
    assert types == sorted(set(types))
