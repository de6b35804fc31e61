"""Models of the Llama kind with random weights, made when a test needs sizes of its own."""

import json
import shutil

import numpy as np
from files import MODELS
from safetensors.numpy import save_file

HEAD_SIZE = 64
LAYERS = 2
VOCABULARY_SIZE = 503


class RandomModel:
    """Change `config` and `tensors` at will, and then save it."""

    def __init__(self, family, width, heads, kv_heads):
        self.random = np.random.default_rng(1)
        self.config = {
            "model_type": family,
            "vocab_size": VOCABULARY_SIZE,
            "hidden_size": width,
            "intermediate_size": width,
            "num_hidden_layers": LAYERS,
            "num_attention_heads": heads,
            "num_key_value_heads": kv_heads,
            "head_dim": HEAD_SIZE,
            "max_position_embeddings": 32768,
            "rope_theta": 1e6,
            "tie_word_embeddings": False,
        }
        self.tensors = {
            "model.embed_tokens.weight": self.random.normal(size=(VOCABULARY_SIZE, width))
        }
        self.add_linear("lm_head", width, VOCABULARY_SIZE)
        self.add_norm("model.norm", width)
        for layer in range(LAYERS):
            self.add_layer(f"model.layers.{layer}", width, heads * HEAD_SIZE, kv_heads * HEAD_SIZE)

    def add_linear(self, name, inputs, outputs, has_bias=False):
        self.tensors[f"{name}.weight"] = self.random.normal(0, inputs**-0.5, (outputs, inputs))
        if has_bias:
            self.tensors[f"{name}.bias"] = self.random.normal(0, 0.3, outputs)

    def add_norm(self, name, size):
        self.tensors[f"{name}.weight"] = self.random.normal(1, 0.1, size)

    def add_layer(self, layer, width, query_width, key_width):
        family = self.config["model_type"]
        self.add_norm(f"{layer}.input_layernorm", width)
        for name, outputs in [("q", query_width), ("k", key_width), ("v", key_width)]:
            self.add_linear(f"{layer}.self_attn.{name}_proj", width, outputs, family == "qwen2")
        if family == "qwen3":
            self.add_norm(f"{layer}.self_attn.q_norm", HEAD_SIZE)
            self.add_norm(f"{layer}.self_attn.k_norm", HEAD_SIZE)
        self.add_linear(f"{layer}.self_attn.o_proj", query_width, width)

        self.add_norm(f"{layer}.post_attention_layernorm", width)
        for name in ["gate", "up", "down"]:
            self.add_linear(f"{layer}.mlp.{name}_proj", width, width)

    def save(self, folder):
        folder.mkdir()
        shutil.copy(MODELS / "tiny-llama" / "tokenizer.json", folder)
        (folder / "config.json").write_text(json.dumps(self.config))
        tensors = {name: tensor.astype(np.float32) for name, tensor in self.tensors.items()}
        save_file(tensors, folder / "model.safetensors")
        return folder
