"""The forms in which a model's weights are saved."""

import json
import shutil
import struct

import numpy as np
import pytest
import safetensors.numpy

WEIGHTS = "model.safetensors"
EMBEDDING = "transformer.wte.weight"


@pytest.fixture
def weights(tiny_model):
    return safetensors.numpy.load_file(tiny_model / WEIGHTS)


@pytest.fixture
def save(tiny_model, tmp_path):
    """Makes a copy of the tiny model with other weights, and changes to its configuration."""

    def save(name, contents, **changes):
        folder = shutil.copytree(tiny_model, tmp_path / name)
        (folder / WEIGHTS).write_bytes(contents)
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | changes))
        return folder

    return save


def generate(sheaf, model, *flags):
    out = model.with_suffix(".out")
    sheaf("run", "--model", model, "--prompt", "The quick fox", "--out", out, *flags)
    return sheaf.export(out)[0]


def as_f16(weights):
    """The checkpoint, and the values that it holds."""
    narrow = {name: tensor.astype(np.float16) for name, tensor in weights.items()}
    wide = {name: tensor.astype(np.float32) for name, tensor in narrow.items()}
    return safetensors.numpy.save(narrow), wide


def as_bf16(weights):
    """As as_f16. NumPy lacks the type, so the bits are saved as integers and then renamed."""
    bits = {name: tensor.view(np.uint32) >> 16 for name, tensor in weights.items()}
    wide = {name: (tensor << 16).view(np.float32) for name, tensor in bits.items()}

    saved = safetensors.numpy.save({name: top.astype(np.uint16) for name, top in bits.items()})
    end = 8 + struct.unpack_from("<Q", saved)[0]
    header = saved[8:end].replace(b'"U16"', b'"BF16"')
    return struct.pack("<Q", len(header)) + header + saved[end:], wide


@pytest.mark.parametrize("narrow", [as_f16, as_bf16])
def test_narrow_weights_give_the_bits_of_their_float32_values(sheaf, save, weights, narrow):
    contents, wide = narrow(weights)
    flags = ["--max-tokens", 20, "--ignore-eos", "--logprobs", 3]

    expected = generate(sheaf, save("wide", safetensors.numpy.save(wide)), *flags)
    assert generate(sheaf, save("narrow", contents), *flags) == expected


def test_an_untied_head_scores_the_tokens(sheaf, save, weights):
    last_id = len(weights[EMBEDDING]) - 1
    contents = safetensors.numpy.save(
        weights | {"lm_head.weight": np.ascontiguousarray(weights[EMBEDDING][::-1])}
    )
    flags = ["--max-tokens", 1, "--logprobs", 5]

    (tied,) = generate(sheaf, save("tied", safetensors.numpy.save(weights)), *flags)["top_logprobs"]
    untied_model = save("untied", contents, tie_word_embeddings=False)
    (untied,) = generate(sheaf, untied_model, *flags)["top_logprobs"]

    assert [last_id - top["id"] for top in untied] == [top["id"] for top in tied]
    assert [top["logprob"] for top in untied] == pytest.approx([top["logprob"] for top in tied])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tie_word_embeddings": False}, 'no tensor "lm_head.weight"'),
        ({"n_layer": 3}, 'no tensor "h.2.ln_1.weight"'),
        ({"n_layer": 1}, 'more layers than "n_layer" (1)'),
        ({"num_hidden_layers": 1}, "more layers"),
        ({"max_position_embeddings": 99}, "expected [99, 64]"),
        ({"vocab_size": 600}, "expected [600, 64] from config.json, found [503, 64]"),
    ],
)
def test_weights_that_contradict_the_configuration_are_refused(
    sheaf, save, weights, changes, cause
):
    model = save("model", safetensors.numpy.save(weights), **changes)
    assert cause in sheaf("run", "--model", model, "--prompt", "Hello", status=2).stderr


def check(sheaf, model, status):
    return sheaf("check", "--model", model, "--prompt", "Hello", status=status).stderr


@pytest.mark.parametrize("name", ["lm_head.bias", "transformer.h.0.attn.c_attn.lora_A.weight"])
def test_a_tensor_that_is_never_read_is_refused(sheaf, save, weights, name):
    model = save("model", safetensors.numpy.save(weights | {name: np.ones(4, np.float32)}))
    assert f'never reads the tensor "{name}"' in check(sheaf, model, 2)


def test_known_leftovers_change_nothing(sheaf, save, weights):
    names = ["h.0.attn.bias", "transformer.h.1.attn.masked_bias", "v_head.summary.weight"]
    leftovers = {name: np.ones(4, np.uint8) for name in names}

    expected = generate(sheaf, save("clean", safetensors.numpy.save(weights)))
    assert generate(sheaf, save("more", safetensors.numpy.save(weights | leftovers))) == expected


@pytest.mark.parametrize("head_type", [np.float32, np.float16])
def test_a_tied_head_must_agree_in_every_element(sheaf, save, weights, head_type):
    _, weights = as_f16(weights)
    head = weights[EMBEDDING].astype(head_type)
    check(sheaf, save("same", safetensors.numpy.save(weights | {"lm_head.weight": head})), 0)

    head[4, 44] += 1
    model = save("other", safetensors.numpy.save(weights | {"lm_head.weight": head}))
    assert '"lm_head.weight" differs' in check(sheaf, model, 2)


@pytest.mark.parametrize("name", ["adapter_config.json", "adapter_model.safetensors"])
def test_an_adapter_beside_the_weights_is_refused(sheaf, save, weights, name):
    folder = save("model", safetensors.numpy.save(weights))
    (folder / name).write_text("{}")
    assert f"{name} is part of a LoRA" in check(sheaf, folder, 2)


def test_a_job_goes_on_with_the_model_that_it_began_with(sheaf, save, weights):
    model = save("model", safetensors.numpy.save(weights))
    first = generate(sheaf, model)
    (model / "adapter_config.json").write_text("{}")
    assert generate(sheaf, model, "--n", 2)["token_ids"] == first["token_ids"]
