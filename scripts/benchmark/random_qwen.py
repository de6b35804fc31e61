"""Writes a model with the shape of Qwen3.5-0.8B and random weights, for `--model`: 1.5 GB.

It has SmolLM2's tokenizer, and its text means nothing.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from sheaf_runs import pull
from weights import SMALL_MODEL, Shapes, write_random_model

CONFIG: dict[str, Any] = {
    "model_type": "qwen3_5_text",
    "architectures": ["Qwen3_5ForCausalLM"],
    "dtype": "bfloat16",
    "vocab_size": 248320,
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_hidden_layers": 24,
    "full_attention_interval": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 16,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_conv_kernel_dim": 4,
    "max_position_embeddings": 262144,
    "rope_theta": 1e7,
    "tie_word_embeddings": True,
}


def attention_shapes() -> Shapes:
    width, head = CONFIG["hidden_size"], CONFIG["head_dim"]
    queries, keys = head * CONFIG["num_attention_heads"], head * CONFIG["num_key_value_heads"]
    return {
        "self_attn.q_proj.weight": [2 * queries, width],
        "self_attn.k_proj.weight": [keys, width],
        "self_attn.v_proj.weight": [keys, width],
        "self_attn.o_proj.weight": [width, queries],
        "self_attn.q_norm.weight": [head],
        "self_attn.k_norm.weight": [head],
    }


def delta_net_shapes() -> Shapes:
    width, heads = CONFIG["hidden_size"], CONFIG["linear_num_value_heads"]
    values = heads * CONFIG["linear_value_head_dim"]
    channels = 2 * CONFIG["linear_num_key_heads"] * CONFIG["linear_key_head_dim"] + values
    return {
        "linear_attn.in_proj_qkv.weight": [channels, width],
        "linear_attn.in_proj_z.weight": [values, width],
        "linear_attn.in_proj_b.weight": [heads, width],
        "linear_attn.in_proj_a.weight": [heads, width],
        "linear_attn.conv1d.weight": [channels, 1, CONFIG["linear_conv_kernel_dim"]],
        "linear_attn.A_log": [heads],
        "linear_attn.dt_bias": [heads],
        "linear_attn.norm.weight": [CONFIG["linear_value_head_dim"]],
        "linear_attn.out_proj.weight": [width, values],
    }


def all_shapes() -> Shapes:
    width, inner = CONFIG["hidden_size"], CONFIG["intermediate_size"]
    common = {
        "input_layernorm.weight": [width],
        "post_attention_layernorm.weight": [width],
        "mlp.gate_proj.weight": [inner, width],
        "mlp.up_proj.weight": [inner, width],
        "mlp.down_proj.weight": [width, inner],
    }
    shapes = {"embed_tokens.weight": [CONFIG["vocab_size"], width], "norm.weight": [width]}
    for index in range(CONFIG["num_hidden_layers"]):
        attends = (index + 1) % CONFIG["full_attention_interval"] == 0
        layer = common | (attention_shapes() if attends else delta_net_shapes())
        shapes |= {f"layers.{index}.{name}": shape for name, shape in layer.items()}
    return {f"model.{name}": shape for name, shape in shapes.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench random_qwen", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    count = write_random_model(CONFIG, all_shapes(), pull(SMALL_MODEL) / "tokenizer.json", folder)
    # transformers would otherwise split text as Qwen does, and llama.cpp's converter refuse that.
    tokenizer_config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|im_end|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config), encoding="utf-8")
    print(f"{count / 1e6:.0f} million parameters in {folder}")


if __name__ == "__main__":
    main()
