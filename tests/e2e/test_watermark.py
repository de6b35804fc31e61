"""Marking text, finding the mark, and keeping the key out of jobs."""

import json

import pytest
from files import write_rows


@pytest.fixture
def key(sheaf, tmp_path, monkeypatch):
    monkeypatch.setenv("SHEAF_WATERMARK_KEYS", str(tmp_path / "keys"))
    return tmp_path / "keys" / sheaf("watermark-key").stdout.strip()


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_mark_is_found_in_a_job_and_in_its_export(sheaf, tiny_model, key, tmp_path):
    job = tmp_path / "job"
    flags = ["--model", tiny_model, "--prompt", "Once", "--n", 3, "--temperature", 3]
    flags += ["--regex", "[a-z ]{400}", "--sweep", f"watermark=off,{key.name}"]
    sheaf("run", *flags, "--max-tokens", 400, "--out", job)
    sheaf("export", job, "--out", tmp_path / "texts.csv")

    of_job = lines_of(sheaf("detect", job))
    of_file = lines_of(
        sheaf("detect", tmp_path / "texts.csv", "--watermark", key.name, "--model", tiny_model)
    )
    for found in of_job, of_file:
        assert [line["p_value"] < 1e-6 for line in found] == [False] * 3 + [True] * 3

    assert key.stat().st_mode & 0o777 == 0o600
    secret = key.read_bytes().strip()
    assert not any(secret in path.read_bytes() for path in job.iterdir() if path.is_file())


def test_a_bad_row_is_named_and_the_others_are_tested(sheaf, tiny_model, key, tmp_path):
    texts = write_rows(tmp_path / "texts.jsonl", [{"essay": "It was late"}, {"other": 1}])
    flags = ["--watermark", key.name, "--model", tiny_model, "--text-field", "essay"]
    good, bad = lines_of(sheaf("detect", texts, *flags, status=3))
    assert 0 < good["p_value"] <= 1
    assert "essay" in bad["error"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--watermark {key} --sweep temperature=0,1", "no effect with temperature 0"),
        ("--watermark {key} --num-beams 2", "watermark has no effect with beam search"),
        ("--watermark {key} --power-alpha 2", "watermark has no effect with power sampling"),
        ("--watermark hunter2", "watermark must be the name of a key"),
        ("--watermark wm-0123456789abcdef", "this host needs the key"),
        ("--power-alpha 2 --top-p 0.9", "top_p has no effect with power sampling"),
        ("--power-alpha 2 --draft-ngram 2", "draft_ngram has no effect with power sampling"),
    ],
)
def test_refusals(sheaf, tiny_model, key, flags, message):
    words = flags.format(key=key.name).split()
    assert message in sheaf("run", "--model", tiny_model, "--prompt", "a", *words, status=2).stderr


def test_drafters_and_devices_change_no_token(sheaf, tiny_model, key, tmp_path, monkeypatch):
    monkeypatch.setenv("SHEAF_CUDA_MODULE", str(sheaf.path.parent / "tests" / "libcuda_shim.so"))
    marked = {"watermark": key.name}
    methods = [
        marked | {"top_k": 10},
        marked | {"top_n_sigma": 2, "dry_multiplier": 0.8, "dry_allowed_length": 1},
        {"top_h": 0.6},
        {"p_less": True},
        {"top_k": 6, "xtc_probability": 0.5},
    ]
    rows = [{"prompt": "one two one two", "settings": method} for method in methods]

    def tokens(name, *flags):
        results = sheaf.run_rows(tiny_model, rows, tmp_path / name, "--max-tokens", 16, *flags)
        return [result["token_ids"] for result in results]

    plain = tokens("plain")
    assert tokens("drafted", "--draft-model", tiny_model, "--draft-tokens", 3) == plain
    assert tokens("cuda", "--backend", "cuda", "--threads", 2) == plain
