"""Naming a GGUF model, its defaults, and damaged files."""

import re
import shutil
import struct

import pytest
from chat_models import CHATML, CLOSE, END, OPEN
from files import MODELS
from gguf_files import converted, converted_parts, save_converted

JOB = ["--prompt", "It was", "--max-tokens", 12, "--temperature", 1]
CONTROL = 3


def generate(sheaf, model, *flags, **options):
    return sheaf("run", "--model", model, *JOB, *flags, **options).stdout


def refusal(sheaf, model):
    return sheaf("check", "--model", model, *JOB, status=2).stderr


@pytest.fixture(scope="module")
def expected(sheaf):
    """The text of the model that was converted."""
    return generate(sheaf, MODELS / "tiny-llama")


def test_a_file_is_the_whole_model(sheaf, expected, tmp_path):
    save_converted("llama", tmp_path / "models")
    for name in ["config.json", "generation_config.json", "tokenizer_config.json"]:
        (tmp_path / "models" / name).write_text("of another model")
    shutil.copy(tmp_path / "models" / "tiny.gguf", tmp_path / "sha256-0123")

    for name in ["models/tiny.gguf", "models", "sha256-0123"]:
        assert generate(sheaf, name, cwd=tmp_path) == expected
    assert "no such file" in refusal(sheaf, "models/absent.gguf")


def test_a_folder_of_several_models_lists_them(sheaf, tmp_path):
    for name in ["a-Q8_0.gguf", "a-F16.gguf", "mmproj-F16.gguf"]:
        (tmp_path / name).touch()
    assert refusal(sheaf, tmp_path).endswith("name one of the files a-F16.gguf, a-Q8_0.gguf\n")


def test_a_folder_lists_the_models_one_level_down(sheaf, tmp_path):
    save_converted("llama-split", tmp_path / "F32")
    assert refusal(sheaf, tmp_path).endswith("inside it: F32/tiny-00001-of-00003.gguf\n")

    (tmp_path / "model.safetensors").touch()
    assert "config.json is missing" in refusal(sheaf, tmp_path)


def test_an_unfinished_download_of_full_length_is_refused(sheaf, tmp_path):
    model = save_converted("llama", tmp_path)
    whole = model.read_bytes()
    model.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    assert "a download that has not ended" in refusal(sheaf, model)


def test_any_part_names_a_split_model(sheaf, expected, tmp_path):
    first = save_converted("llama-split", tmp_path)
    second = tmp_path / "tiny-00002-of-00003.gguf"
    assert generate(sheaf, second) == expected

    second.rename(tmp_path / "renamed.gguf")
    assert "tiny-00002-of-00003.gguf is missing" in refusal(sheaf, first)
    assert "must end in -00002-of-00003.gguf" in refusal(sheaf, tmp_path / "renamed.gguf")


def test_a_job_knows_its_file_by_the_fingerprint(sheaf, tmp_path):
    model = save_converted("llama", tmp_path)
    job = tmp_path / "job"
    generate(sheaf, "tiny.gguf", "--out", job, cwd=tmp_path)
    sheaf("run", "--out", job)

    moved = shutil.copy(model, tmp_path / "moved.gguf")
    model.write_bytes(model.read_bytes()[:-40] + bytes(40))
    assert "fingerprint" in sheaf("verify", job, status=2).stderr
    assert "verified: 1 of 1" in sheaf("verify", job, "--model", moved).stderr


def test_second_models_may_be_in_either_format(sheaf, expected, tmp_path):
    model = save_converted("llama", tmp_path)
    assert generate(sheaf, model, "--draft-model", MODELS / "tiny-qwen3") == expected

    target = MODELS / "tiny-llama"
    amateur = save_converted("qwen3", tmp_path, "amateur")
    contrasted = generate(sheaf, target, "--amateur-model", MODELS / "tiny-qwen3")
    assert generate(sheaf, target, "--amateur-model", amateur) == contrasted != expected


def test_a_daemon_takes_a_file_inside_its_roots(sheaf, cluster, tmp_path):
    root = tmp_path / "root"
    save_converted("llama-split", root)
    outside = save_converted("llama", tmp_path)
    daemon = cluster.serve(roots=[root])
    daemon.worker(roots=[root])

    job = daemon.submit("--model", "root/tiny-00001-of-00003.gguf", *JOB, cwd=tmp_path)
    assert daemon.wait(job)["failed"] == 0
    daemon("fetch", job, "--out", tmp_path / "job")
    generate(sheaf, MODELS / "tiny-llama", "--out", tmp_path / "original")
    assert (
        sheaf.export(tmp_path / "job")[0]["text"] == sheaf.export(tmp_path / "original")[0]["text"]
    )

    for name in [outside, root / ".." / outside.name]:
        assert "--model-root" in daemon("submit", "--model", name, *JOB, status=2).stderr


def chat_model(end, changes=None):
    """The last words of the vocabulary give way to the template's tokens."""
    model = converted("llama", {"tokenizer.chat_template": CHATML} | (changes or {}))
    tokens = model.metadata["tokenizer.ggml.tokens"]
    tokens[-3:] = [OPEN, CLOSE, END]
    model.metadata["tokenizer.ggml.token_type"][-3:] = [CONTROL] * 3
    model.metadata["tokenizer.ggml.eos_token_id"] = tokens.index(end)
    del model.metadata["tokenizer.ggml.merges"][-2:]
    return model


@pytest.mark.parametrize(
    ("name", "inner_name", "end", "outcome"),
    [
        ("Tiny-Q4_K_M.gguf", "Tiny Base", CLOSE, "line 1, chat"),
        ("Tiny-Base.i1-Q4_K_M.gguf", "Tiny", CLOSE, "it is a base model"),
        ("tiny-it-q8_0.gguf", "Tiny", END, "line 1, chat"),
        ("model.gguf", "Tiny Instruct", END, "line 1, chat"),
        ("Tiny-Q4_K_M.gguf", "Tiny", END, "neither its end tokens nor its name"),
    ],
)
def test_chat_is_on_for_a_tuned_model_alone(sheaf, name, inner_name, end, outcome, tmp_path):
    model = chat_model(end, {"general.name": inner_name}).save(tmp_path / name)
    done = sheaf("check", "--model", model, *JOB, "--show", 1, status=None)
    assert outcome in done.stdout + done.stderr


def test_the_file_gives_sampling_defaults_and_end_tokens(sheaf, tmp_path):
    changes = {
        "general.sampling.temp": 0.7,
        "general.sampling.top_k": 20,
        "tokenizer.ggml.eot_token_id": 40,
        "tokenizer.ggml.eom_token_id": 41,
    }
    model = chat_model(CLOSE, changes).save(tmp_path / "tiny.gguf")
    forced = [40, 41, 501, 502, 42]
    rows = [{"prompt": "a", "settings": {"logit_bias": {token: 100}}} for token in forced]

    results = sheaf.run_rows(model, rows, tmp_path / "job", "--max-tokens", 2)
    assert [result["finish_reason"] for result in results] == ["stop"] * 4 + ["length"]
    assert results[0]["settings"].items() >= {"temperature": 0.7, "top_k": 20}.items()


def header(*fields, tensors=0, keys=1):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys) + b"".join(fields)


KEY = struct.pack("<Q", 1) + b"k"
SOUND = converted_parts("llama")[0]
DAMAGED = {
    "it is empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "a web page": b"\n<!doctype html>",
    "GGUF version 4": b"GGUF\4\0\0\0",
    "big-endian": b"GGUF\0\0\0\3",
    "truncated inside its header": SOUND[:5000],
    f"truncated: expected .* found {len(SOUND) - 100}": SOUND[:-100],
    "longer than its tensors": SOUND + bytes(64),
    "over 65536 keys": header(keys=1 << 60),
    "over 65536 tensors": header(tensors=1 << 60, keys=0),
    "k: damaged or too large: its header would be over": header(
        KEY, struct.pack("<IQ", 8, 1 << 62)
    ),
    "arrays have over": header(KEY, struct.pack("<IIQ", 9, 0, 5 << 20), bytes(5 << 20)),
    "k: damaged: no value has the type 13": header(KEY, struct.pack("<I", 13)),
    "k: the key is given twice": header(2 * (KEY + bytes(5)), keys=2),
    "tensor k: damaged: an axis": header(
        KEY, struct.pack("<I2Q", 2, 1 << 32, 1 << 32), tensors=1, keys=0
    ),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_a_damaged_file_is_refused_with_the_cause(sheaf, cause, tmp_path):
    (tmp_path / "tiny.gguf").write_bytes(DAMAGED[cause])
    said = refusal(sheaf, tmp_path / "tiny.gguf")
    assert re.search(f"tiny.gguf: .*{cause}", said), said
