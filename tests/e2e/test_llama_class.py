"""Llama 2's spaces, against the ids that transformers gave for each configuration."""

import json

import pytest
from chat_models import edit_json, make_llama2, shown_ids
from files import FIXTURES, MODELS
from test_tokenizer import decode, encode, reference

CASES = json.loads((FIXTURES / "llama2" / "references.json").read_text())


def make(tmp_path, case):
    model = make_llama2(tmp_path / "model", **case["config"])
    edit_json(model / "config.json", model_type=case["model_type"])
    return model


@pytest.mark.parametrize("name", CASES)
def test_spaces_are_those_of_transformers(sheaf, tmp_path, name):
    model = make(tmp_path, CASES[name])
    for text, ids, decoded in CASES[name]["texts"]:
        assert encode(sheaf, model, text) == ids
        assert decode(sheaf, model, ids[1:]) == decoded


def test_a_job_reads_them_too(sheaf, tmp_path):
    case = CASES["plain"]
    rows = [{"prompt": text} for text, _, _ in case["texts"]]
    found = shown_ids(sheaf, make(tmp_path, case), rows, "--parse-special-tokens")
    assert found == [ids for _, ids, _ in case["texts"]]


def test_a_byte_level_tokenizer_keeps_its_own_spaces(sheaf, tmp_path):
    model = make(tmp_path, CASES["plain"])
    tokenizer = reference(MODELS / "tiny-gpt2")
    tokenizer.save(str(model / "tokenizer.json"))
    assert encode(sheaf, model, "the end") == tokenizer.encode("the end").ids


@pytest.mark.parametrize("change", [{"legacy": True}, {"tokenizer_class": None}])
def test_a_job_does_not_go_on_with_other_spaces(sheaf, tmp_path, change):
    model = make(tmp_path, CASES["plain"])
    job = ["run", "--model", model, "--prompt", "the", "--max-tokens", 2, "--out", tmp_path / "out"]
    sheaf(*job)
    sheaf(*job, "--n", 2)

    edit_json(model / "tokenizer_config.json", **change)
    assert "tokenizer's class or options" in sheaf(*job, "--n", 3, status=2).stderr
