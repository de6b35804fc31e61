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
        ({"vocab_size": 600}, "expected [600, 64] from config.json, found [503, 64]"),
    ],
)
def test_weights_that_contradict_the_configuration_are_refused(
    sheaf, save, weights, changes, cause
):
    model = save("model", safetensors.numpy.save(weights), **changes)
    assert cause in sheaf("run", "--model", model, "--prompt", "Hello", status=2).stderr
