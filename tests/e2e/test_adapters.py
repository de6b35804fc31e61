"""What LoRA adapters compute: against PEFT, on every kind of base, and beside one another."""

import json
import shutil

import numpy as np
import pytest
import safetensors
from adapters import (
    ADAPTERS,
    CASES,
    CONFIG,
    LLAMA,
    REFERENCES,
    WEIGHTS,
    copy_adapter,
    errors_of,
    score,
    scoring_row,
)
from chat_models import edit_json
from files import MODELS
from gguf_files import save_converted, widen
from safetensors.numpy import load_file, save_file
from test_quantised import VOCABULARY_SIZE, copy_case, copy_dequantised

BASES = sorted({case["base"] for case in CASES.values()})
SANITIZED = ["tiny-llama", "tiny-gpt2", "tiny-gemma4", "tiny-qwen3-next", "tiny-mixtral"]
METHODS = [
    {"top_p": 0.9, "n": 2},
    {"guidance_scale": 1.5},
    {"num_beams": 3},
    {"penalty_alpha": 0.5, "top_k": 3},
    {"choice": ["late", "early"], "max_tokens": 9},
    {"regex": "[a-z]{2} and [0-9]"},
    {"amateur_model": str(MODELS / "tiny-gpt2-small"), "temperature": 0},
    {"draft_model": str(MODELS / "tiny-qwen2"), "draft_tokens": 3},
]
ON_LLAMA = ["llama", "", "llama-patterns", "llama-grown", "llama-shrunk"]
ALONE = ["--max-batch", 1, "--no-prefix-cache", "--threads", 1, "--isa", "portable"]


def rows_for(base):
    return [scoring_row(name) for name, case in CASES.items() if case["base"] == base]


def marked(base):
    return pytest.param(base, marks=[] if base in SANITIZED else pytest.mark.release_only)


def outputs(results):
    """By the row's id, and without its place in the file."""
    return {(result["id"], result["sample"]): result | {"index": None} for result in results}


@pytest.mark.parametrize("base", [marked(base) for base in BASES])
def test_adapters_in_one_batch_match_peft(sheaf, base, tmp_path):
    for result in score(sheaf, MODELS / base, rows_for(base), tmp_path / "job"):
        assert errors_of(result).max() < 1e-4, result["id"]


@pytest.mark.release_only
def test_so_do_they_on_openblas(sheaf, tmp_path):
    rows = rows_for("tiny-llama")
    for result in score(sheaf, LLAMA, rows, tmp_path / "job", "--backend", "openblas"):
        assert errors_of(result).max() < 1e-4, result["id"]


@pytest.mark.parametrize("base", [marked(base) for base in ("tiny-llama", "tiny-glm4-moe")])
def test_at_int8_they_are_far_nearer_to_peft_than_their_base_is(sheaf, base, tmp_path):
    rows = rows_for(base)
    name = base.removeprefix("tiny-")
    rows.append(scoring_row(name, "none") | {"id": "base"})
    *adapted, plain = score(sheaf, MODELS / base, rows, tmp_path / "job", "--precision", "int8")

    for result in adapted:
        assert errors_of(result).mean() < errors_of(plain, name).mean() / 5, result["id"]


@pytest.mark.release_only
@pytest.mark.parametrize("case", ["llama", "llama-biased-fused", "qwen3-5-moe", "gemma4-moe"])
def test_gguf_bases_match_peft_although_their_heads_are_reordered(sheaf, case, tmp_path):
    model = save_converted(case, tmp_path / "model")
    rows = rows_for(f"tiny-{case.removesuffix('-fused')}")
    for result in score(sheaf, model, rows, tmp_path / "job"):
        assert errors_of(result).max() < 1e-4, result["id"]


def without_dense_mlp(tensors):
    return {name: data for name, data in tensors.items() if "layers.1.mlp." not in name}


@pytest.mark.release_only
def test_gguf_splits_the_projections_that_adapters_of_qwen3_next_join(sheaf, tmp_path):
    # GGUF has no dense layer in this family, so there layer 1 has the experts of layer 0.
    twin = shutil.copytree(MODELS / "tiny-qwen3-next", tmp_path / "twin")
    edit_json(twin / "config.json", mlp_only_layers=[], decoder_sparse_step=1, norm_topk_prob=True)
    weights = without_dense_mlp(load_file(twin / "model.safetensors"))
    for name in [name for name in weights if "layers.0.mlp." in name]:
        weights[name.replace("layers.0.", "layers.1.")] = weights[name]
    save_file(weights, twin / "model.safetensors")

    adapter = copy_adapter("qwen3-next", tmp_path / "adapter")
    stored = safetensors.deserialize((adapter / WEIGHTS).read_bytes())
    factors = without_dense_mlp({name: widen(tensor) for name, tensor in stored})
    assert any("in_proj_qkvz" in name for name in factors)
    save_file(factors, adapter / WEIGHTS)

    rows = [scoring_row("qwen3-next", adapter)]
    (result,) = score(sheaf, save_converted("qwen3-next", tmp_path / "gguf"), rows, tmp_path / "a")
    (expected,) = score(sheaf, twin, rows, tmp_path / "b")
    assert result["prompt_logprobs"] == pytest.approx(expected["prompt_logprobs"], abs=1e-4)


def save_random_adapter(base, folder):
    generator = np.random.default_rng(0)
    factors = {}
    for name, weights in load_file(base / "model.safetensors").items():
        if name.endswith("_proj.weight"):
            module = f"base_model.model.{name.removesuffix('.weight')}"
            outputs, inputs = weights.shape
            factors[f"{module}.lora_A.weight"] = generator.random((3, inputs), np.float32) - 0.5
            factors[f"{module}.lora_B.weight"] = generator.random((outputs, 3), np.float32) - 0.5

    folder.mkdir()
    save_file(factors, folder / WEIGHTS)
    (folder / CONFIG).write_text(json.dumps({"peft_type": "LORA", "r": 3, "lora_alpha": 1}))
    return folder


def test_a_quantised_base_gives_the_bits_of_its_dequantised_copy(sheaf, tmp_path):
    model = copy_case("ct-mixed", tmp_path / "model")
    copy = copy_dequantised("ct-mixed", tmp_path / "copy")
    adapter = save_random_adapter(copy, tmp_path / "adapter")
    plain = {"prompt_token_ids": list(range(VOCABULARY_SIZE))}
    rows = [plain, plain | {"settings": {"adapter": str(adapter)}}]

    results = score(sheaf, model, rows, tmp_path / "job")
    assert results == score(sheaf, copy, rows, tmp_path / "copy-job")
    assert results[0]["prompt_logprobs"] != results[1]["prompt_logprobs"]


def test_the_copies_that_peft_saves_beside_a_head_are_not_used(sheaf, tmp_path):
    adapter = copy_adapter("llama", tmp_path / "adapter")
    tensors = load_file(adapter / WEIGHTS)
    width = json.loads((LLAMA / "config.json").read_text())["hidden_size"]
    head = np.zeros((503, width), np.float32)
    for name, weights in [("", head), ("modules_to_save.", head), ("original_module.", head + 1)]:
        tensors[f"base_model.model.lm_head.{name}weight"] = weights * np.arange(503)[:, None]
    save_file({name: data.astype(np.float32) for name, data in tensors.items()}, adapter / WEIGHTS)

    (result,) = score(sheaf, LLAMA, [scoring_row("llama", adapter)], tmp_path / "job")
    assert result["prompt_logprobs"][1:] == pytest.approx([-np.log(503)] * 36)


def method_rows(names, methods):
    """All have one prompt of several blocks, which a wrong prefix cache would share."""
    return [
        {
            "id": f"{name} {index}",
            "prompt": "The quick brown fox. " * 4 + "It was",
            "settings": method | ({"adapter": str(ADAPTERS / name)} if name else {}),
        }
        for index, method in enumerate(methods)
        for name in names
    ]


@pytest.mark.parametrize(
    ("base", "names", "precision"),
    [
        ("tiny-llama", ON_LLAMA, "f32"),
        ("tiny-llama", ON_LLAMA, "int8"),
        ("tiny-qwen3-next", ["qwen3-next", ""], "f32"),
        ("tiny-mixtral", ["mixtral", "", "mixtral-by-expert"], "int8"),
    ],
    ids=["f32", "int8", "recurrent", "experts"],
)
@pytest.mark.release_only
def test_a_row_has_the_same_bits_whatever_its_neighbours(sheaf, base, names, precision, tmp_path):
    def run(out, some_names, *flags):
        rows = method_rows(some_names, METHODS)
        common = ["--precision", precision, "--max-tokens", 12, "--logprobs", 1]
        return outputs(sheaf.run_rows(MODELS / base, rows, tmp_path / out, *common, *flags))

    together = run("together", names, "--threads", 2)
    assert run("adapted", [name for name in names if name], *ALONE) | run("base", [""]) == together

    beams = {together[f"{name} 2", 0]["logprob"] for name in names}
    assert len(beams) == len(names)


def test_an_adapter_may_be_the_expert_the_amateur_or_the_drafter(sheaf, tmp_path):
    contrast = REFERENCES["contrast"]
    adapter = str(ADAPTERS / "llama")
    settings = [
        {"adapter": adapter, "amateur_model": str(LLAMA)},
        {"amateur_model": adapter},
        {"adapter": adapter},
        {"adapter": adapter, "draft_model": str(LLAMA)},
        {"adapter": adapter, "draft_model": str(ADAPTERS / "llama-grown")},
    ]
    rows = [{"prompt_token_ids": contrast["prompt"], "settings": each} for each in settings]
    flags = ["--temperature", 0, "--max-tokens", 12, "--ignore-eos"]
    results = sheaf.run_rows(LLAMA, rows, tmp_path / "job", *flags)

    as_expert, as_amateur, plain, *drafted = (result["token_ids"] for result in results)
    assert as_expert == contrast["adapter_against_base"]
    assert as_amateur == contrast["base_against_adapter"]
    assert drafted == [plain, plain]
    assert len(sheaf.status(tmp_path / "job")["header"]["seal"]["models"]) == 1
