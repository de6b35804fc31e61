"""int8 on models with the outliers that trained ones have, planted in random weights."""

import shutil

import numpy as np
import pytest
from files import MODELS
from random_models import HEAD_SIZE, LAYERS, VOCABULARY_SIZE, RandomModel
from safetensors.numpy import load_file, save_file
from test_int8 import INT8, score

WIDTH = 256
# RoPE turns the dimensions d and d + HALF together, and the higher d the more slowly.
HALF = HEAD_SIZE // 2
SLOWEST = HALF - 1


def int8_error(sheaf, model):
    """The root mean square of how far log-probabilities are from those at f32."""
    prompts = np.random.default_rng(2).integers(1, 500, (4, 100)).tolist()
    exact = score(sheaf, model, prompts, model.with_suffix(".f32"))
    rough = score(sheaf, model, prompts, model.with_suffix(".int8"), *INT8)
    return np.sqrt(np.mean((rough - exact) ** 2))


def heads_of(tensors, name):
    """A view of a tensor of the attention, as [heads][dimensions][inputs, or 1]."""
    tensor = tensors[f"self_attn.{name}"]
    return tensor.reshape(len(tensor) // HEAD_SIZE, HEAD_SIZE, -1)


def key_biases(tensors):
    heads_of(tensors, "k_proj.bias")[:, SLOWEST] = 400
    heads_of(tensors, "k_proj.bias")[:, HALF + SLOWEST - 1] = -200


def query_biases(tensors):
    """The keys hardly vary there, or these biases would decide all the attention."""
    pair = [SLOWEST - 2, HALF + SLOWEST - 2]
    heads_of(tensors, "q_proj.bias")[:, pair] = 100
    heads_of(tensors, "k_proj.weight")[:, pair] /= 100
    key_biases(tensors)


def head_gains(tensors):
    """In a pair that turns fast, and in one dimension of a pair that hardly turns."""
    dimensions = [3, HALF + 3, SLOWEST]
    heads_of(tensors, "k_norm.weight")[:, dimensions] *= 100
    heads_of(tensors, "q_norm.weight")[:, dimensions] /= 100


def scaled_projections(tensors):
    """Each key head has pairs of its own, and two query heads."""
    for head in range(2):
        pairs = slice(head, None, 8)
        heads_of(tensors, "k_proj.weight")[head, pairs] *= 100
        heads_of(tensors, "q_proj.weight")[2 * head : 2 * head + 2, pairs] /= 100


def outlier_channels(tensors):
    channels = [5, 77, 200]
    tensors["input_layernorm.weight"][channels] *= 100
    for name in "qkv":
        tensors[f"self_attn.{name}_proj.weight"][:, channels] /= 100
    tensors["mlp.up_proj.weight"][channels] *= 100
    tensors["mlp.down_proj.weight"][:, channels] /= 100


def layer_of(model, layer):
    prefix = f"model.layers.{layer}."
    names = [name for name in model.tensors if name.startswith(prefix)]
    return {name.removeprefix(prefix): model.tensors[name] for name in names}


def random_model(family):
    return RandomModel(family, WIDTH, heads=4, kv_heads=2)


@pytest.fixture(scope="module")
def usual_error(sheaf, tmp_path_factory):
    error = int8_error(
        sheaf, random_model("llama").save(tmp_path_factory.mktemp("usual") / "model")
    )
    assert 1e-3 < error < 0.05
    return error


@pytest.mark.parametrize(
    ("family", "plant"),
    [
        ("qwen2", key_biases),
        ("qwen2", query_biases),
        ("qwen3", head_gains),
        ("llama", scaled_projections),
        ("llama", outlier_channels),
    ],
)
@pytest.mark.release_only
def test_outliers_in_the_layers_add_little_error(sheaf, usual_error, tmp_path, family, plant):
    model = random_model(family)
    for layer in range(LAYERS):
        plant(layer_of(model, layer))
    assert int8_error(sheaf, model.save(tmp_path / "model")) < 1.5 * usual_error


@pytest.mark.release_only
def test_massive_activations_add_little_error(sheaf, usual_error, tmp_path):
    """Each token has its own, so only the rotation can spread them."""
    model = random_model("llama")
    channels = model.random.integers(WIDTH, size=VOCABULARY_SIZE)
    model.tensors["model.embed_tokens.weight"][np.arange(VOCABULARY_SIZE), channels] = 50
    assert int8_error(sheaf, model.save(tmp_path / "model")) < usual_error


@pytest.mark.release_only
def test_gpt2s_key_biases_add_little_error(sheaf, tmp_path):
    usual = shutil.copytree(MODELS / "tiny-gpt2", tmp_path / "usual")
    planted = shutil.copytree(usual, tmp_path / "planted")
    tensors = load_file(usual / "model.safetensors")
    for name, tensor in tensors.items():
        if name.endswith("c_attn.bias"):
            key_bias = tensor.reshape(3, -1)[1]
            key_bias[::5] = 300
    save_file(tensors, planted / "model.safetensors")

    assert int8_error(sheaf, planted) < 1.5 * int8_error(sheaf, usual)


@pytest.mark.parametrize("part", [1, 2], ids=["key", "value"])
def test_nan_in_a_head_that_is_padded_fails_the_row(sheaf, tmp_path, part):
    model = shutil.copytree(MODELS / "tiny-gpt2", tmp_path / "model")
    tensors = load_file(model / "model.safetensors")
    name = next(name for name in tensors if name.endswith("c_attn.bias"))
    tensors[name].reshape(3, -1)[part, 1] = np.nan
    save_file(tensors, model / "model.safetensors")

    sheaf.run_rows(model, [{"prompt": "one two"}], tmp_path / "job", *INT8, status=3)
    assert sheaf.status(tmp_path / "job")["failed"] == 1
