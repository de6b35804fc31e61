"""The families that are options on Llama's block, and wrappers, on tiny random models."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors
from files import FIXTURES, MODELS, write_rows
from safetensors.numpy import load_file, save_file
from test_families import assert_matches_reference, change_config, copy_model, widen
from test_int8 import score

WRAPPERS = ["gemma3-wrapped", "mistral3"]
GEMMA4 = ["gemma4", "gemma4-unified", "gemma4-moe"]
FAMILIES = ["phi3", "smollm3", "olmo2", "olmo3", "granite", "gpt-neox", *WRAPPERS, *GEMMA4]
IDS = json.loads((MODELS / "tiny-phi3" / "reference.json").read_text())["token_ids"]
LONGROPE = json.loads((FIXTURES / "options" / "longrope.json").read_text())
VARIANTS = [
    json.loads(line) for line in (FIXTURES / "options" / "variants.jsonl").read_text().splitlines()
]


def read_config(model):
    return json.loads((model / "config.json").read_text())


def change_text_config(model, change):
    change_config(model, {"text_config": read_config(model)["text_config"] | change})


def rewrite_weights(model, rename, added=None):
    """`rename` gives a tensor's new name, or None to drop it."""
    path = model / "model.safetensors"
    tensors = {rename(name): data for name, data in safetensors.deserialize(path.read_bytes())}
    kept = {name: widen(data) for name, data in tensors.items() if name is not None}
    save_file(kept | (added or {}), path)


def check(sheaf, model, *flags, status=0):
    return sheaf("check", "--model", model, "--prompt", "a", *flags, status=status)


@pytest.mark.parametrize("family", FAMILIES)
def test_both_spellings_match_transformers(sheaf, family, tmp_path):
    model = copy_model(family, tmp_path)
    assert_matches_reference(sheaf, model)
    (model / "config-old.json").replace(model / "config.json")
    assert_matches_reference(sheaf, model, "openblas")


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda case: "-".join(case["change"]))
@pytest.mark.release_only
def test_other_settings_match_transformers(sheaf, variant, tmp_path):
    model = copy_model(variant["model"], tmp_path)
    change_config(model, variant["change"])
    got = score(sheaf, model, [IDS], tmp_path / "job")
    assert got == pytest.approx(variant["logprobs"], abs=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_int8_stays_close_to_transformers(sheaf, family):
    model = MODELS / f"tiny-{family}"
    expected = load_file(model / "reference.safetensors")["logits"]
    command = [sheaf.path.parent / "tests" / "logits", model, "native", "int8", *map(str, IDS)]
    raw = subprocess.run(command, capture_output=True, check=True).stdout
    errors = np.frombuffer(raw, dtype=np.float32).reshape(expected.shape) - expected
    assert 1e-4 < errors.std() < 0.05 * expected.std()


def every_method(model, drafter):
    """Prompts with common starts, on both sides of tiny-phi3's short context of 20."""
    methods = [
        {"top_p": 0.9, "n": 2} | drafter,
        {"temperature": 0, "prompt_logprobs": True} | drafter,
        {"guidance_scale": 1.5} | drafter,
        {"amateur_model": str(model), "negative_prompt": "It was", "guidance_scale": 2},
        {"num_beams": 3},
        {"penalty_alpha": 0.5, "top_k": 3},
        {"choice": [" the", " the road was long and late", " the road was wet"]},
    ]
    rows = [
        {"prompt_token_ids": IDS[:length], "settings": settings}
        for settings in methods
        for length in (18, 35)
    ]
    return [*rows, {"prompt": "It was", "continuation": " late, and the road was long." * 4}]


@pytest.mark.parametrize("precision", ["f32", "int8"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.release_only
def test_bits_depend_on_nothing_about_the_run(sheaf, family, precision, tmp_path):
    model = MODELS / f"tiny-{family}"

    def job(drafter):
        prompts = write_rows(tmp_path / "prompts.jsonl", every_method(model, drafter))
        flags = ["--precision", precision, "--max-tokens", 30, "--logprobs", 1]
        return ["--model", model, "--prompts", prompts, *flags]

    def run(name, drafter, *flags):
        sheaf("run", *job(drafter), *flags, "--out", tmp_path / name)
        return sheaf.export_bytes(tmp_path / name)

    alone = run("alone", {}, "--isa", "portable", "--max-batch", 1, "--no-prefix-cache")
    assert run("drafted", {"draft_model": str(model), "draft_tokens": 5}, "--threads", 3) == alone

    ngrams = {"draft_ngram": 1, "draft_tokens": 3}
    isa = ["--isa", "avx2"] if "avx2" in Path("/proc/cpuinfo").read_text() else []
    assert run("resumed", ngrams, "--limit", 5) != alone
    assert run("resumed", ngrams, "--limit", 99, "--max-batch", 5, *isa) == alone

    least = json.loads(sheaf("check", *job({}), "--json").stdout)["least_memory_bytes"]
    assert run("least", {}, "--threads", 1, "--memory", least) == alone


def test_longrope_gives_each_token_the_factors_of_its_own_length(sheaf, tmp_path):
    """The first row leaves short blocks in the prefix cache, and the second long ones."""
    got = score(sheaf, MODELS / "tiny-phi3", [IDS[:20], IDS, IDS[:19]], tmp_path / "job")
    expected = LONGROPE["logprobs"]
    assert got == pytest.approx(expected[:19] + expected + expected[:18], abs=1e-4)


@pytest.mark.release_only
def test_longrope_generates_as_transformers_does_with_a_drafter(sheaf, tmp_path):
    prompt, greedy = LONGROPE["prompt"], LONGROPE["greedy"]
    rows = [
        {"prompt_token_ids": prompt + greedy[:given], "settings": {"max_tokens": 24 - given}}
        for given in (0, 6, 14, 8, 9, 5)
    ]
    drafting = ["--draft-model", MODELS / "tiny-phi3", "--draft-tokens", 6]
    flags = ["--temperature", 0, "--ignore-eos", *drafting, "--threads", 1]
    results = sheaf.run_rows(MODELS / "tiny-phi3", rows, tmp_path / "job", *flags)
    for row, result in zip(rows, results, strict=True):
        assert row["prompt_token_ids"] + result["token_ids"] == prompt + greedy


@pytest.mark.release_only
def test_longrope_keeps_its_bits_through_preemptions(sheaf, tmp_path):
    rows = [{"prompt_token_ids": IDS[i % 5 : i % 5 + 8 + i]} for i in range(24)]
    job = ["--model", MODELS / "tiny-phi3", "--prompts", write_rows(tmp_path / "rows.jsonl", rows)]
    job += ["--max-tokens", 60, "--ignore-eos", "--threads", 1]
    least = json.loads(sheaf("check", *job, "--json").stdout)["least_memory_bytes"]

    sheaf("run", *job, "--out", tmp_path / "roomy")
    sheaf("run", *job, "--memory", least + 20000, "--out", tmp_path / "tight")
    assert sheaf.export_bytes(tmp_path / "tight") == sheaf.export_bytes(tmp_path / "roomy")
    traced = sheaf.export(tmp_path / "tight", "--provenance")
    assert any(result["provenance"]["preemptions"] for result in traced)


@pytest.mark.parametrize(
    ("text", "head", "rest"),
    [
        ("language_model.model.", "language_model.", ""),
        ("model.language_model.", "", "model."),
    ],
)
@pytest.mark.parametrize("family", WRAPPERS)
@pytest.mark.release_only
def test_a_wrapper_loads_under_either_naming(sheaf, family, text, head, rest, tmp_path):
    def rename(name):
        if name.endswith("lm_head.weight"):
            return head + "lm_head.weight"
        if "language_model." in name:
            return text + re.sub(r".*language_model\.(model\.)?", "", name)
        return rest + name.removeprefix("model.")

    model = copy_model(family, tmp_path)
    rewrite_weights(model, rename)
    assert_matches_reference(sheaf, model)
    check(sheaf, model)


def test_a_wrappers_text_model_loads_alone_in_the_same_memory(sheaf, tmp_path):
    model = copy_model("mistral3", tmp_path)
    rewrite_weights(model, str, {"vision_tower.large.weight": np.zeros(1 << 20, np.float32)})
    wrapped = json.loads(check(sheaf, model, "--json").stdout)["least_memory_bytes"]

    def rename(name):
        is_text = "language_model." in name or "lm_head" in name
        return re.sub(r".*language_model\.", "", name) if is_text else None

    rewrite_weights(model, rename)
    (model / "config.json").write_text(json.dumps(read_config(model)["text_config"]))
    assert_matches_reference(sheaf, model)
    assert json.loads(check(sheaf, model, "--json").stdout)["least_memory_bytes"] == wrapped


@pytest.mark.parametrize(
    ("family", "key"),
    [("gemma3-wrapped", "num_attention_heads"), ("mistral3", "tie_word_embeddings")],
)
@pytest.mark.release_only
def test_a_wrapper_may_leave_out_what_published_ones_do(sheaf, family, key, tmp_path):
    model = copy_model(family, tmp_path)
    config = json.loads((model / "config-old.json").read_text())
    del (config if key in config else config["text_config"])[key]
    (model / "config.json").write_text(json.dumps(config))
    assert_matches_reference(sheaf, model)


@pytest.mark.release_only
def test_the_end_token_and_context_come_from_the_text_model(sheaf, tmp_path):
    model = copy_model("mistral3", tmp_path)
    (model / "generation_config.json").unlink()
    best = int(load_file(model / "reference.safetensors")["logits"][9].argmax())
    change_text_config(model, {"eos_token_id": best, "max_position_embeddings": 40})

    rows = [{"prompt_token_ids": IDS[:10]}]
    [result] = sheaf.run_rows(model, rows, tmp_path / "job", "--temperature", 0)
    assert (result["token_ids"], result["finish_reason"]) == ([best], "stop")

    prompts = write_rows(tmp_path / "long.jsonl", [{"prompt_token_ids": IDS}])
    done = sheaf("check", "--model", model, "--prompts", prompts, status=None)
    assert "context of 40" in done.stdout + done.stderr


@pytest.mark.release_only
def test_pythia_may_store_its_masks_and_name_its_head_either_way(sheaf, tmp_path):
    model = copy_model("gpt-neox", tmp_path)
    names = ["bias", "masked_bias", "rotary_emb.inv_freq"]
    masks = {f"gpt_neox.layers.0.attention.{name}": np.ones(3, np.uint8) for name in names}
    rewrite_weights(model, lambda name: name.replace("embed_out", "lm_head"), masks)
    assert_matches_reference(sheaf, model)
    check(sheaf, model)


@pytest.mark.release_only
def test_gemma4_may_store_what_its_text_never_uses(sheaf, tmp_path):
    """As published, the layers that borrow keys still have weights for them."""
    borrowing = "model.language_model.layers.4.self_attn"
    modules = [f"{borrowing}.{name}" for name in ("k_proj", "v_proj", "k_norm")]
    modules += [f"model.{name}.a" for name in ("audio_tower", "embed_audio", "embed_vision")]

    model = copy_model("gemma4", tmp_path)
    rewrite_weights(model, str, {f"{name}.weight": np.ones(3, np.float32) for name in modules})
    assert_matches_reference(sheaf, model)
    check(sheaf, model)


@pytest.mark.parametrize("family", GEMMA4)
def test_gemma4_generates_what_one_pass_over_all_rows_gives(sheaf, family, tmp_path):
    """A prompt's rows leave the pass before the layers that borrow keys."""
    model = MODELS / f"tiny-{family}"
    logits = load_file(model / "reference.safetensors")["logits"].astype(np.float64)
    best = logits.max(axis=1) - np.logaddexp.reduce(logits, axis=1)

    lengths = [45, 3, 30, 17]
    rows = [{"prompt_token_ids": IDS[:length]} for length in lengths]
    flags = ["--temperature", 0, "--max-tokens", 1]
    got = [result["logprob"] for result in sheaf.run_rows(model, rows, tmp_path / "job", *flags)]
    assert got == pytest.approx([best[length - 1] for length in lengths], abs=1e-4)


@pytest.mark.parametrize("family", ["gemma4", "gemma4-unified"])
@pytest.mark.release_only
def test_gemma4_reads_placeholders_as_padding(sheaf, family, tmp_path):
    model = copy_model(family, tmp_path)
    logits = load_file(model / "reference.safetensors")["logits"][9].astype(np.float64)
    keys = ["image_token_id", "audio_token_id", "video_token_id"]
    placeholders = dict(zip(keys, sorted(set(range(99)) - set(IDS)), strict=False))
    change_config(model, placeholders)
    change_text_config(model, {"pad_token_id": IDS[8]})

    rows = [{"prompt_token_ids": [*IDS[:8], token, IDS[9]]} for token in placeholders.values()]
    flags = ["--temperature", 0, "--max-tokens", 1]
    got = [result["logprob"] for result in sheaf.run_rows(model, rows, tmp_path / "job", *flags)]
    assert got == pytest.approx(3 * [logits.max() - np.logaddexp.reduce(logits)], abs=1e-4)


# What transformers' configuration classes fill in.
YARN = {"rope_type": "yarn", "beta_fast": 32.0, "beta_slow": 1.0}
ORIGINAL = "original_max_position_embeddings"
QUARTER = {"rope_type": "proportional", "partial_rotary_factor": 0.25}
USUAL_ROPE = {
    "gpt-oss": YARN | {"rope_theta": 150000.0, "factor": 32.0, "truncate": False, ORIGINAL: 4096},
    "mistral3": YARN
    | {"rope_theta": 1e6, "factor": 16.0, ORIGINAL: 16384}
    | {"mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.1},
    "gemma4": {
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
        "full_attention": QUARTER | {"rope_theta": 1e6},
    },
}


@pytest.mark.parametrize("family", USUAL_ROPE)
def test_rope_that_is_left_out_is_the_familys_own(sheaf, family, tmp_path):
    model = copy_model(family, tmp_path)
    change = change_text_config if "text_config" in read_config(model) else change_config
    change(model, {"rope_parameters": USUAL_ROPE[family]})
    spelt_out = score(sheaf, model, [IDS], tmp_path / "spelt")
    change(model, {"rope_parameters": None})
    assert np.array_equal(score(sheaf, model, [IDS], tmp_path / "left"), spelt_out)


LONG = {"type": "longrope", "short_factor": [1] * 4, "long_factor": [2] * 4}


@pytest.mark.parametrize(
    ("family", "change", "cause"),
    [
        ("phi3", {"rope_scaling": LONG | {"long_factor": [1]}, "partial_rotary_factor": 1}, "of 4"),
        ("phi3", {"rope_parameters": {"partial_rotary_factor": 1.5}}, "partial_rotary_factor"),
        ("granite", {"logits_scaling": 0}, '"logits_scaling" must be a number above 0'),
        ("granite", {"rope_parameters": {"llama_4_scaling_beta": 0.1}}, '_beta" is not'),
        ("smollm3", {"no_rope_layers": [1, 0]}, '"no_rope_layers" has no 0 or 1 for layer 2'),
        ("gpt-neox", {"rope_theta": 5}, '"rope_theta" differs from "rotary_emb_base"'),
        ("gpt-neox", {"num_key_value_heads": 1}, '"num_key_value_heads" is not'),
        ("mistral3", {"model_type": "llama"}, '"llama" is not supported in "mistral3"'),
        ("mistral3", {"rope_parameters": {}}, 'no "llama_4_scaling_beta"'),
        ("mistral3", {"rope_parameters": None, "rope_theta": 5}, '"rope_theta" would'),
        ("mistral3", {"is_causal": False}, "is_causal"),
        ("mistral3", {"quantization_config": {"quant_method": "hqq"}}, 'quantisation "hqq"'),
        ("gemma4", {"use_bidirectional_attention": "all"}, "use_bidirectional_attention"),
        ("gemma4", {"per_layer_config": {"1": {"rms_norm_eps": 1}}}, "may only give layers"),
        ("gemma4", {"per_layer_config": {"1": {"head_dim": 4}}}, "gives layer 1 other heads"),
        ("gemma4", {"num_kv_shared_layers": 4}, "layer 1 has no earlier layer"),
        ("gemma4", {"vocab_size_per_layer_input": 9}, "vocab_size_per_layer_input"),
        ("gemma4-moe", {"top_k_experts": 6}, "top_k_experts"),
        ("gemma3-wrapped", {"final_logit_softcapping": 30.0}, "final_logit_softcapping"),
    ],
)
def test_config_json_alone_is_enough_to_refuse(sheaf, family, change, cause, tmp_path):
    model = copy_model(family, tmp_path)
    (model / "model.safetensors").unlink()
    is_wrapped = "text_config" in read_config(model)
    (change_text_config if is_wrapped else change_config)(model, change)
    assert cause in check(sheaf, model, status=2).stderr


@pytest.mark.parametrize(
    ("family", "change", "feature"),
    [
        ("phi3", {}, "RoPE on a part of each head"),
        ("phi3", {"rope_parameters": LONG, "partial_rotary_factor": 1}, "LongRoPE"),
        ("olmo2", {}, "query and key norms across heads"),
        ("granitemoe", {}, "a mixture of experts; multipliers of residuals or logits"),
        ("gpt-neox", {}, "RoPE on a part of each head; exact GELU; a parallel residual"),
        ("mistral3", {}, "RoPE's attention factor"),
        ("gemma3", {"final_logit_softcapping": 4}, "a soft cap"),
        ("gemma4-moe", {"final_logit_softcapping": None}, "a norm on values"),
    ],
)
@pytest.mark.release_only
def test_cuda_names_what_it_lacks_before_the_weights(sheaf, family, change, feature, tmp_path):
    model = copy_model(family, tmp_path)
    (model / "model.safetensors").unlink()
    change_config(model, change)
    said = check(sheaf, model, "--backend", "cuda", status=2).stderr
    assert feature in said.partition("the cuda backend cannot run what this model has: ")[2]
