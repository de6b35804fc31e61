"""sheaf explain, against NumPy over the logits that transformers gives."""

import json

import numpy as np
import pytest
from files import json_lines
from safetensors.numpy import load_file
from scipy.special import log_softmax, softmax
from scipy.stats import entropy
from tokenizers import Tokenizer

SIZE = 503
PROMPT_TOKENS = 40


@pytest.fixture(scope="module")
def ids(tiny_model):
    return json.loads((tiny_model / "reference.json").read_text())["token_ids"][:PROMPT_TOKENS]


@pytest.fixture
def explain(sheaf, tiny_model, ids):
    """Runs a command on rows, by default the start of the reference text."""

    def run(*flags, rows=({"prompt_token_ids": ids},), command="explain", status=0):
        lines = json_lines(rows)
        job = ["--model", tiny_model, "--prompts", "-", "--threads", 1]
        return sheaf(command, *job, *flags, input=lines, status=status)

    return run


def logits_after(model, count=PROMPT_TOKENS):
    return load_file(model / "reference.safetensors")["logits"][count - 1].astype(np.float64)


def keep(scores, kept):
    return np.where(np.isin(np.arange(SIZE), kept), scores, -np.inf)


def penalise(scores, ids, penalty):
    penalised = np.where(scores > 0, scores / penalty, scores * penalty)
    return np.where(np.isin(np.arange(SIZE), ids), penalised, scores)


def nucleus(scores, mass):
    order = np.argsort(-scores)
    return keep(scores, order[: np.searchsorted(np.cumsum(softmax(scores)[order]), mass) + 1])


def check_columns(report, expected):
    assert [step["name"] for step in report["steps"]] == list(expected)
    shown = [token["id"] for token in report["tokens"]]

    for column, (step, scores) in enumerate(zip(report["steps"], expected.values(), strict=True)):
        chances = softmax(scores)
        found = [token["probabilities"][column] for token in report["tokens"]]
        assert found == pytest.approx(chances[shown], rel=1e-3)
        assert step["survivors"] == np.isfinite(scores).sum()
        assert step["entropy"] == pytest.approx(entropy(chances), abs=1e-3)


def test_a_column_for_each_rule(explain, tiny_model, ids):
    expected = {"model": logits_after(tiny_model)}
    expected["repetition_penalty"] = penalise(expected["model"], ids, 1.5)
    expected["temperature"] = expected["repetition_penalty"] / 2
    expected["top_k"] = keep(expected["temperature"], np.argsort(-expected["temperature"])[:50])
    expected["top_p"] = nucleus(expected["top_k"], 0.8)

    flags = ["--repetition-penalty", 1.5, "--temperature", 2, "--top-k", 50, "--top-p", 0.8]
    report = json.loads(explain(*flags, "--json", "--top", SIZE).stdout)
    assert [token["id"] for token in report["tokens"]] == np.argsort(-expected["model"]).tolist()
    check_columns(report, expected)


def test_columns_follow_the_users_order(explain, tiny_model):
    expected = {"model": logits_after(tiny_model)}
    expected["top_p"] = nucleus(expected["model"], 0.9)
    expected["temperature"] = expected["top_p"] / 3

    flags = ["--temperature", 3, "--top-p", 0.9, "--order", "top_p", "--order", "temperature"]
    check_columns(json.loads(explain(*flags, "--json").stdout), expected)


def test_a_column_for_each_stage(explain, tiny_model, tiny_small_model, ids):
    tokenizer = Tokenizer.from_file(str(tiny_model / "tokenizer.json"))
    negative = tokenizer.decode(ids[:3])
    assert tokenizer.encode(negative).ids == ids[:3]

    own = log_softmax(logits_after(tiny_model))
    unconditional = log_softmax(logits_after(tiny_model, 3))
    expert = log_softmax(unconditional + 1.5 * (own - unconditional))
    contrast = 1.5 * expert - 0.5 * log_softmax(logits_after(tiny_small_model))
    plausible = keep(contrast, np.flatnonzero(expert >= expert.max() + np.log(0.1)))

    flags = ["--guidance-scale", 1.5, "--negative-prompt", negative]
    rows = [{"prompt_token_ids": ids, "settings": {"amateur_model": str(tiny_small_model)}}]
    report = json.loads(explain(*flags, "--json", rows=rows).stdout)
    assert [step["kind"] for step in report["steps"]] == ["model", "source", "source", "rule"]
    check_columns(
        report,
        {"model": own, "guidance": expert, "contrast": contrast, "contrastive_alpha": plausible},
    )


def test_a_token_that_a_rule_lifts_is_shown(explain, tiny_model):
    order = np.argsort(-logits_after(tiny_model)).tolist()
    flags = ["--logit-bias", json.dumps({order[-1]: 100}), "--top", 1, "--json"]
    report = json.loads(explain(*flags).stdout)
    assert [token["id"] for token in report["tokens"]] == [order[0], order[-1]]


def test_the_chosen_token_is_the_one_that_a_run_takes(sheaf, explain, tmp_path):
    rows = [{"prompt": "The river"}, {"id": "b", "prompt": "The river", "settings": {"top_k": 90}}]
    job = ["--temperature", 5, "--seed", 3, "--max-tokens", 1, "--n", 3]
    explain(*job, "--out", tmp_path / "job", rows=rows, command="run")

    results = sheaf.export(tmp_path / "job")
    assert len({result["token_ids"][0] for result in results}) > 3
    for result in results:
        row = ["--id", result["id"]] if result["sample"] else ["--row", result["index"]]
        done = explain(*job, *row, "--sample", result["sample"], "--json", rows=rows)
        assert [json.loads(done.stdout)["chosen"]] == result["token_ids"]


@pytest.mark.parametrize(
    "search", [["--num-beams", 3, "--n", 2], ["--penalty-alpha", 0.6, "--top-k", 4]]
)
def test_a_deterministic_search_shows_its_results(sheaf, explain, tmp_path, search):
    explain(*search, "--max-tokens", 5, "--out", tmp_path / "job", command="run")
    results = sheaf.export(tmp_path / "job")

    report = json.loads(explain(*search, "--max-tokens", 5, "--json").stdout)
    assert report["chosen"] == results[0]["token_ids"][0]
    assert report["results"] == [
        {name: result[name] for name in ("text", "logprob", "score") if name in result}
        for result in results
    ]


def test_beams_penalise_log_probabilities(explain, tiny_model, ids):
    own = log_softmax(logits_after(tiny_model))
    flags = ["--num-beams", 2, "--repetition-penalty", 2, "--max-tokens", 2, "--json"]
    expected = {"model": own, "repetition_penalty": penalise(own, ids, 2)}
    check_columns(json.loads(explain(*flags).stdout), expected)


def test_the_table_shows_every_token_safely(explain, tiny_model):
    table = explain("--top", SIZE, "--top-k", 1).stdout
    assert all(character == "\n" or character.isprintable() for character in table)

    heading, *lines = table.split("\n")
    assert heading.split() == ["id", "model", "top_k", "token"]
    chances = softmax(logits_after(tiny_model))
    assert lines[0].split()[:4] == [str(chances.argmax()), f"{chances.max():.4f}", "1.0000", "*"]
    assert lines[1].split()[2] == "-"
    assert lines[SIZE + 1].split() == ["survivors", str(SIZE), "1"]

    texts = {line[line.index('"') :] for line in lines[:SIZE]}
    assert len(texts) == SIZE
    assert {'" "', r'"\n"', r'"\x1b"', r'"\x9b"', r'"\""', r'"\\"', '"<|endoftext|>"'} <= texts


def test_the_steps_before_a_dead_end_are_shown(explain):
    rows = [{"prompt_token_ids": [1, 2], "settings": {"stop_token_ids": list(range(SIZE))}}]
    done = explain("--min-tokens", 1, "--json", rows=rows, status=2)
    report = json.loads(done.stdout)
    assert ([step["name"] for step in report["steps"]], report["chosen"]) == (["model"], None)
    assert "min_tokens left no token" in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--row", 3], "there is no row 3; the rows are 0 to 2"),
        (["--id", "x"], 'no row has the id "x"'),
        (["--id", "0", "--row", 0], "give one"),
        (["--row", 1], "line 2: prompt: expected a string"),
        (["--row", 2], "line 3: the prompt has 300 tokens"),
        (["--max-tokens", 0], "no token to explain"),
    ],
)
def test_refusals(explain, flags, words):
    rows = [{"prompt": "a"}, {"prompt": 5}, {"prompt_token_ids": [1] * 300}]
    done = explain(*flags, rows=rows, status=2)
    assert words in done.stderr
    assert done.stdout == ""


def test_a_setting_that_is_only_data_draws_the_warning_of_a_run(explain):
    done = explain(rows=[{"prompt": "a", "temperature": 0}])
    assert 'the field "temperature" is kept as data' in done.stderr


def test_a_row_that_does_not_fit_is_told_the_memory_that_it_needs(explain):
    rows = [{"prompt_token_ids": [1] * 200}]
    stderr = explain("--memory", "3700K", rows=rows, status=2).stderr
    explain("--memory", stderr.split("this row needs --memory ")[1].strip(), rows=rows)
