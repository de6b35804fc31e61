"""Quantised safetensors, against the copies that their own packages dequantised."""

import json
import shutil
import struct
import subprocess

import numpy as np
import pytest
import safetensors
from files import FIXTURES, MODELS
from safetensors.numpy import save_file
from test_families import change_config
from test_family_options import check, read_config

CASES = sorted(folder.name for folder in (FIXTURES / "quantised").iterdir())
VOCABULARY_SIZE = 40
QUERY = "model.layers.0.self_attn.q_proj.weight"


def copy_case(case, folder):
    shutil.copytree(FIXTURES / "quantised" / case, folder)
    tokenizer = json.loads((MODELS / "tiny-llama" / "tokenizer.json").read_text())
    vocab = {chr(ord("a") + number % 26) * (1 + number // 26): number for number in range(40)}
    tokenizer |= {"added_tokens": [], "model": {"type": "BPE", "vocab": vocab, "merges": []}}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def copy_dequantised(case, folder):
    copy_case(case, folder)
    save_file(dict(np.load(folder / "dequantised.npz")), folder / "model.safetensors")
    change_config(folder, {"quantization_config": None})
    return folder


def logits(sheaf, model, backend="native", precision="f32"):
    program = sheaf.path.parent / "tests" / "logits"
    command = [program, model, backend, precision, *map(str, range(VOCABULARY_SIZE))]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def read_tensors(model):
    return dict(safetensors.deserialize((model / "model.safetensors").read_bytes()))


def write_tensors(path, tensors):
    """Unlike numpy, this keeps FP8 and BF16."""
    header, data = {}, b""
    for name, tensor in tensors.items():
        offsets = [len(data), len(data) + len(tensor["data"])]
        header[name] = {"dtype": tensor["dtype"], "shape": tensor["shape"], "data_offsets": offsets}
        data += tensor["data"]
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def assert_has_the_bits_of_the_copy(sheaf, model, case):
    copy = copy_dequantised(case, model.with_name("copy"))
    expected = logits(sheaf, copy)
    assert np.frombuffer(expected, np.float32).std() > 0.5
    assert logits(sheaf, model) == expected
    check(sheaf, model)


@pytest.mark.parametrize("case", CASES)
def test_results_have_the_bits_of_a_dequantised_copy(sheaf, case, tmp_path):
    assert_has_the_bits_of_the_copy(sheaf, copy_case(case, tmp_path / "model"), case)


@pytest.mark.parametrize(
    ("case", "backend"),
    [
        ("ct-mixed", "openblas f32"),
        ("ct-mixed", "native int8"),
        ("ct-mixed", "cuda f32"),
        ("ct-fp8-row", "cuda f32"),
        ("ct-w4a16-asymmetric", "cuda f32"),
        ("mxfp4-gpt-oss", "openblas f32"),
        ("mxfp4-gpt-oss", "native int8"),
    ],
)
@pytest.mark.release_only
def test_so_do_those_of_other_backends(sheaf, case, backend, tmp_path, monkeypatch):
    monkeypatch.setenv("SHEAF_CUDA_MODULE", str(sheaf.path.parent / "tests" / "libcuda_shim.so"))
    model, copy = copy_case(case, tmp_path / "model"), copy_dequantised(case, tmp_path / "copy")
    assert logits(sheaf, model, *backend.split()) == logits(sheaf, copy, *backend.split())


@pytest.mark.parametrize("method", ["fbgemm_fp8", "fp8"])
def test_vendors_may_scale_by_row(sheaf, method, tmp_path):
    """Their scales are F32, like those of this case, whose other matrices are replaced."""
    model = copy_case("ct-mixed", tmp_path / "model")
    copy = copy_dequantised("ct-mixed", tmp_path / "floats")
    in_fp8 = {
        name: tensor
        for name, tensor in read_tensors(model).items()
        if "up_proj" in name or "down_proj" in name
    }
    write_tensors(model / "model.safetensors", read_tensors(copy) | in_fp8)
    change_config(model, {"quantization_config": {"quant_method": method}})
    assert_has_the_bits_of_the_copy(sheaf, model, "ct-mixed")


@pytest.mark.parametrize("is_inside", [False, True])
def test_a_wrapper_may_have_the_configuration_or_its_text_model(sheaf, is_inside, tmp_path):
    def wrap(folder):
        text = read_config(folder) | {"model_type": "mistral"}
        outer = {} if is_inside else {"quantization_config": text.pop("quantization_config")}
        outer |= {"model_type": "mistral3", "text_config": text, "tie_word_embeddings": False}
        (folder / "config.json").write_text(json.dumps(outer))
        tensors = {f"language_model.{name}": data for name, data in read_tensors(folder).items()}
        write_tensors(folder / "model.safetensors", tensors)
        return folder

    model = wrap(copy_case("fp8-tensor", tmp_path / "model"))
    copy = wrap(copy_dequantised("fp8-tensor", tmp_path / "copy"))
    assert logits(sheaf, model) == logits(sheaf, copy)
    check(sheaf, model)


def test_scales_may_lie_in_another_shard(sheaf, tmp_path):
    model = copy_case("ct-w4a16-asymmetric", tmp_path / "model")
    tensors = read_tensors(model)
    files = {name: f"{'a' if 'packed' in name else 'b'}.safetensors" for name in tensors}
    for file in set(files.values()):
        write_tensors(model / file, {name: tensors[name] for name in files if files[name] == file})
    (model / "model.safetensors").unlink()
    (model / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    assert_has_the_bits_of_the_copy(sheaf, model, "ct-w4a16-asymmetric")


def test_experts_may_be_stacked(sheaf, tmp_path):
    model = copy_case("fp8-block-experts", tmp_path / "model")
    tensors = read_tensors(model)
    scope = "model.layers.0.mlp.experts"
    for stack, projections in [("gate_up", ["gate", "up"]), ("down", ["down"])]:
        for suffix in ("", "_scale_inv"):
            names = [f"{scope}.{i}.{p}_proj.weight{suffix}" for i in (0, 1) for p in projections]
            parts = [tensors.pop(name) for name in names]
            rows, columns = parts[0]["shape"]
            tensors[f"{scope}.{stack}_proj{suffix}"] = parts[0] | {
                "shape": [2, rows * len(projections), columns],
                "data": b"".join(part["data"] for part in parts),
            }
    write_tensors(model / "model.safetensors", tensors)
    assert_has_the_bits_of_the_copy(sheaf, model, "fp8-block-experts")


def shuffle_columns(packed, order):
    """Of two codes in a byte, the first is in the low bits."""
    pairs = np.frombuffer(packed["data"], np.uint8).reshape(packed["shape"][0], -1)
    codes = np.stack([pairs & 15, pairs >> 4], axis=2).reshape(len(pairs), -1)[:, order]
    return packed | {"data": (codes[:, ::2] | codes[:, 1::2] << 4).tobytes()}


@pytest.mark.parametrize("case", ["ct-w4a16-experts", "ct-w4a16-asymmetric"])
def test_groups_may_be_in_activation_order(sheaf, case, tmp_path):
    """compressed-tensors no longer writes these, so this moves the columns of both copies."""
    model, copy = copy_case(case, tmp_path / "model"), copy_dequantised(case, tmp_path / "copy")
    tensors, floats = read_tensors(model), dict(np.load(copy / "dequantised.npz"))
    settings = read_config(model)["quantization_config"]
    weights = settings["config_groups"]["group_0"]["weights"]
    weights["actorder"] = "group"

    rng = np.random.default_rng(0)
    for name in [name for name in floats if f"{name}_packed" in tensors]:
        order = rng.permutation(floats[name].shape[1])
        floats[name] = np.ascontiguousarray(floats[name][:, order])
        tensors[f"{name}_packed"] = shuffle_columns(tensors[f"{name}_packed"], order)
        groups = (order // weights["group_size"]).astype("<i4")
        tensors[f"{name}_g_idx"] = {"dtype": "I32", "shape": groups.shape, "data": groups.tobytes()}

    write_tensors(model / "model.safetensors", tensors)
    save_file(floats, copy / "model.safetensors")
    change_config(model, {"quantization_config": settings})
    for precision in ("f32", "int8"):
        assert logits(sheaf, model, "native", precision) == logits(sheaf, copy, "native", precision)


def compressed(stored_as="pack-quantized", outer=None, **weights):
    weights = {"type": "int", "num_bits": 4, "strategy": "group", "group_size": 32} | weights
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    settings = {"quant_method": "compressed-tensors", "format": stored_as, "config_groups": groups}
    return settings | (outer or {})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"quant_method": "bitsandbytes"}, 'quantisation "bitsandbytes"'),
        ({"quant_method": "modelopt"}, 'quantisation "modelopt"'),
        ({"quant_method": "fp8", "fmt": "e5m2"}, '"fmt": "e5m2" is not'),
        ({"quant_method": "fp8", "expert_dtype": "fp4"}, '"expert_dtype": "fp4" is not'),
        ({"quant_method": "fp8", "weight_block_size": [128, 0]}, '"weight_block_size" must'),
        ({"quant_method": "mxfp4", "rotation": 32}, '"rotation": 32 is not'),
        (compressed("nvfp4-pack-quantized", type="float"), '"nvfp4-pack-quantized" are not'),
        (compressed("dense"), 'the format "dense" are not'),
        (compressed(num_bits=3), "group_0: 3-bit int weights"),
        (compressed(actorder="rows"), '"actorder": "rows" is not'),
        (compressed(strategy="tensor_group"), '"strategy": "tensor_group" is not'),
        (compressed(group_size=0), '"group_size": 0 is not'),
        (compressed(dynamic=True), '"dynamic": true is not'),
        (compressed("float-quantized", type="float", num_bits=8, symmetric=False), '"symmetric"'),
        (compressed(outer={"transform_config": {"config_groups": {}}}), '"transform_config" is'),
        (compressed(outer={"sparsity_config": {"format": "sparse-24-bitmask"}}), "sparse-24"),
        (compressed(outer={"config_groups": {"W4A16": ["Linear"]}}), "W4A16: a preset"),
    ],
)
def test_config_json_alone_is_enough_to_refuse(sheaf, settings, cause, tmp_path):
    model = copy_case("ct-mixed", tmp_path / "model")
    (model / "model.safetensors").unlink()
    change_config(model, {"quantization_config": settings})
    assert cause in check(sheaf, model, status=2).stderr


def zeros(dtype, element_bytes, *shape):
    return {"dtype": dtype, "shape": shape, "data": bytes(element_bytes * int(np.prod(shape)))}


def sizes(*values):
    return {"dtype": "I64", "shape": [len(values)], "data": np.array(values, "<i8").tobytes()}


@pytest.mark.parametrize(
    ("case", "suffix", "tensor", "cause"),
    [
        ("fp8-tensor", "_scale_inv", None, "has no scales"),
        ("fp8-block-experts", "_scale_inv", zeros("F32", 4, 4, 1), "expected 2 rows of 2"),
        ("fp8-block-experts", "_scale_inv", zeros("U8", 1, 2, 2), "is U8"),
        ("fp8-tensor", "", zeros("I8", 1, 32, 64), "is I8, which no scheme"),
        ("fp8-tensor", "", zeros("F32", 4, 32, 64), "never reads"),
        ("ct-w4a16-experts", "_g_idx", zeros("I32", 4, 64), "into groups of 32"),
        ("ct-w4a16-experts", "_g_idx", zeros("I32", 4, 63), "must be 64 numbers"),
        ("ct-w4a16-experts", "_global_scale", zeros("F32", 4, 1), "never reads"),
        ("ct-w4a16-experts", "_shape", None, "must list 2 sizes"),
        ("ct-w4a16-experts", "_shape", sizes(32, 128), "wrong shape"),
        ("ct-w4a16-experts", "_shape", sizes(-1, 2**62), "impossible shape"),
        ("ct-w4a16-experts", "", zeros("F32", 4, 32, 64), "twice"),
    ],
)
def test_parts_that_do_not_fit_are_refused(sheaf, case, suffix, tensor, cause, tmp_path):
    model = copy_case(case, tmp_path / "model")
    tensors = read_tensors(model) | {QUERY + suffix: tensor}
    write_tensors(model / "model.safetensors", {name: t for name, t in tensors.items() if t})
    message = check(sheaf, model, status=2).stderr
    assert QUERY in message
    assert cause in message


@pytest.mark.parametrize(
    ("weights", "cause"),
    [({"symmetric": False}, "has no zero points"), ({"actorder": "group"}, 'g_idx" is missing')],
)
def test_a_scheme_needs_all_its_tensors(sheaf, weights, cause, tmp_path):
    model = copy_case("ct-w4a16-experts", tmp_path / "model")
    change_config(model, {"quantization_config": compressed(**weights)})
    assert cause in check(sheaf, model, status=2).stderr


def test_a_matrix_that_two_schemes_would_read_differently_is_refused(sheaf, tmp_path):
    model = copy_case("ct-w4a16-experts", tmp_path / "model")
    settings = compressed()
    settings["config_groups"]["group_1"] = compressed(group_size=48)["config_groups"]["group_0"]
    change_config(model, {"quantization_config": settings})
    assert "fits two of the schemes" in check(sheaf, model, status=2).stderr
