"""Penalties, bans, filters and their order, through flags, job files and rows."""

import json

import pytest
from files import FIXTURES, write_rows

GPT2_DATA = FIXTURES / "gpt2"
EOS = 502
EVERY_RULE = {
    "logit_bias": {"7": 1.5},
    "bad_words": ["the"],
    "min_tokens": 4,
    "repetition_penalty": 1.2,
    "frequency_penalty": 0.3,
    "presence_penalty": 0.2,
    "no_repeat_ngram_size": 2,
    "temperature": 1.5,
    "top_k": 400,
    "top_p": 0.99,
    "min_p": 0.001,
    "typical_p": 0.95,
    "typical_band": 3,
    "epsilon_cutoff": 0.0003,
    "eta_cutoff": 0.002,
    "mirostat": 2,
}


def as_flags(settings):
    flags = []
    for name, value in settings.items():
        for element in value if isinstance(value, list) else [value]:
            text = element if isinstance(element, str) else json.dumps(element)
            flags += ["--" + name.replace("_", "-"), text]
    return flags


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    """Runs a job in tmp_path / out, with a row for each object of settings."""

    def run_job(out, *arguments, rows=({},), status=0):
        rows = [{"prompt": "The river", "settings": settings} for settings in rows]
        job = ["--model", tiny_model, "--prompts", write_rows(tmp_path / "rows.jsonl", rows)]
        sheaf("run", *arguments, *job, "--max-tokens", 24, "--out", tmp_path / out, status=status)
        return sheaf.export(tmp_path / out)

    return run_job


def test_greedy_tokens_match_transformers(sheaf, gpt2, tmp_path):
    prompts = (GPT2_DATA / "prompts.txt").read_text().splitlines()[:10]
    cases = [json.loads(line) for line in (GPT2_DATA / "penalties.jsonl").read_text().splitlines()]
    rows = [{"prompt": text, "settings": case["settings"]} for case in cases for text in prompts]

    job = ["--prompts", write_rows(tmp_path / "rows.jsonl", rows), "--out", tmp_path / "job"]
    sheaf("run", "--model", gpt2, *job, "--temperature", 0)

    found = [result["token_ids"] for result in sheaf.export(tmp_path / "job")]
    assert len(cases) == 8
    assert found == [tokens for case in cases for tokens in case["token_ids"]]


def test_flags_job_files_and_rows_agree(run, tmp_path):
    settings = {
        "temperature": 3,
        "min_p": 0.05,
        "order": ["min_p", "temperature"],
        "logit_bias": {"9": 2, "30": -1.5},
        "bad_words": ["the", "a b"],
    }
    job_file = tmp_path / "job.cfg"
    job_file.write_text(
        'temperature = 3; min_p = 0.05; order = ["min_p", "temperature"];\n'
        'logit_bias = ((30, -1.5), (9, 2)); bad_words = ["the", "a b"];\n'
    )

    from_flags = run("flags", *as_flags(settings))
    assert from_flags[0]["settings"] == settings | {"max_tokens": 24}
    assert run("file", job_file) == from_flags
    assert run("row", rows=[settings]) == from_flags

    del settings["order"]
    assert run("usual", rows=[settings])[0]["token_ids"] != from_flags[0]["token_ids"]


def test_the_header_lists_the_rules_as_applied(run, read_results, tmp_path):
    usual = list(EVERY_RULE)
    first_filter = usual.index("temperature")
    order = usual[first_filter:][::-1]
    run("usual", *as_flags(EVERY_RULE))
    run("reversed", *as_flags(EVERY_RULE | {"order": order}))

    for out, expected in [("usual", usual), ("reversed", usual[:first_filter] + order)]:
        header, _ = read_results(tmp_path / out / "results.pb")
        assert list(header.points[0].rules) == expected


def test_the_same_bits_however_it_is_run(run):
    rows = [{name: value} for name, value in EVERY_RULE.items()] + [EVERY_RULE, {"mirostat": 1}]
    together = run("together", rows=rows)
    assert run("alone", "--max-batch", 1, "--isa", "portable", rows=rows) == together


def test_min_tokens_holds_back_the_end(run):
    eager = {"logit_bias": {str(EOS): 100}}
    results = run("job", rows=[eager, eager | {"min_tokens": 5}])

    assert [len(result["token_ids"]) for result in results] == [1, 6]
    assert [result["token_ids"][-1] for result in results] == [EOS, EOS]


REFUSED = [
    ({"min_p": 2}, "min_p must be a number from 0 to 1"),
    ({"mirostat_tau": 3}, "mirostat_tau has no effect without mirostat"),
    ({"min_tokens": 500}, "min_tokens is 500, which is more than max_tokens"),
    ({"logit_bias": {"503": 1}}, "logit_bias has 503, but the model's token ids end at 502"),
    ({"logit_bias": {"the": 1}}, "logit_bias must be keyed by token ids"),
    ({"top_p": 0.5, "order": ["top_k"]}, "leaves out top_p"),
]


@pytest.mark.parametrize(("settings", "message"), REFUSED)
def test_a_job_is_refused_before_any_work(sheaf, tiny_model, tmp_path, settings, message):
    job = ["--model", tiny_model, "--prompt", "The river", "--out", tmp_path / "job"]
    assert message in sheaf("run", *job, *as_flags(settings), status=2).stderr
    assert not (tmp_path / "job" / "job.db").exists()


def test_a_row_fails_alone(run):
    *failed, good = run("job", rows=[settings for settings, _ in REFUSED] + [{}], status=3)

    assert good["error"] is None
    for result, (_, message) in zip(failed, REFUSED, strict=True):
        assert result["error"]["code"] == "bad_setting"
        assert message in result["error"]["message"]
