"""`choice`: its probabilities against transformers, its draws, and its exports."""

import collections
import csv
import io
import itertools
import json

import pytest
from files import FIXTURES
from scipy.stats import chisquare


def cases(folder):
    lines = (FIXTURES / folder / "choices.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    """Runs the rows as the job in tmp_path / out, and returns its results."""

    def run_rows(rows, *flags, model=tiny_model, out="job", status=0):
        return sheaf.run_rows(model, rows, tmp_path / out, "--threads", 1, *flags, status=status)

    return run_rows


def rows_of(references):
    rows = [{"prompt": case["prompt"], "settings": dict(case["settings"])} for case in references]
    for settings in (row["settings"] for row in rows):
        if "amateur_model" in settings:
            settings["amateur_model"] = str(FIXTURES / "models" / settings["amateur_model"])
    return rows


def assert_matches(results, references):
    for result, case in zip(results, references, strict=True):
        options, expected = case["settings"]["choice"], case["probabilities"]
        assert list(result["choice_probs"]) == options
        assert list(result["choice_probs"].values()) == pytest.approx(expected, rel=2e-3, abs=0)

        best = expected.index(max(expected))
        assert (result["text"], result["finish_reason"]) == (options[best], "stop")
        assert result["token_ids"] == case["token_ids"][best]
        assert result["logprob"] == pytest.approx(case["logprobs"][best], abs=2e-3)


def test_probabilities_equal_transformers_however_they_are_run(run):
    rows = rows_of(cases("tiny"))
    flags = ["--temperature", 0, "--max-tokens", 250, "--logprobs", 2]
    results = run(rows, *flags)
    assert_matches(results, cases("tiny"))
    assert run(rows, *flags, "--max-batch", 1, "--no-prefix-cache", out="alone") == results


def test_gpt2_equals_transformers(run, gpt2):
    assert_matches(run(rows_of(cases("gpt2")), "--temperature", 0, model=gpt2), cases("gpt2"))


def test_records_equal_those_of_scoring_the_option(run):
    settings = {"choice": [" the long road", " the long way", " the lake"], "n": 8}
    rows = [{"prompt": "Take", "settings": settings | {"temperature": 1000}}]
    chosen = run(rows, "--logprobs", 3)
    assert len({result["text"] for result in chosen}) > 1

    rows = [{"prompt": "Take", "continuation": result["text"]} for result in chosen]
    for result, scored in zip(chosen, run(rows, "--logprobs", 3, out="scored"), strict=True):
        for field in ["token_ids", "logprob", "token_logprobs", "top_logprobs"]:
            assert result[field] == scored[field]


def test_temperature_picks_by_the_tempered_distribution(run):
    case, temperature, count = cases("tiny")[0], 8, 1000
    results = run(rows_of([case]), "--temperature", temperature, "--n", count)
    assert all(result["choice_probs"] == results[0]["choice_probs"] for result in results)

    weights = [probability ** (1 / temperature) for probability in case["probabilities"]]
    seen = collections.Counter(result["text"] for result in results)
    observed = [seen[option] for option in case["settings"]["choice"]]
    assert chisquare(observed, [count * weight / sum(weights) for weight in weights]).pvalue > 1e-3


def test_a_long_list_gives_what_scoring_every_option_does(run):
    """The options that make the list long are too unlikely to matter."""
    words = [" the", " a", " river", " of", " and", " was", " in", " long", ","]
    short = ["".join(some) for n in (1, 2, 3) for some in itertools.product(words, repeat=n)]
    long = short + [f"~{number}" + "~^" * 20 for number in range(300)]
    assert len(short) <= 1024 < len(long)

    every = [{"temperature": 0}, {"temperature": 6, "n": 12}]
    results = {}
    for name, options in [("short", short), ("long", long)]:
        rows = [{"prompt": "Take", "settings": each | {"choice": options}} for each in every]
        results[name] = run(rows, "--logprobs", 2, out=name)

    for whole, ranked in zip(results["short"], results["long"], strict=True):
        for field in ["text", "token_ids", "logprob", "token_logprobs", "top_logprobs"]:
            assert ranked[field] == whole[field]

        best = dict(collections.Counter(whole["choice_probs"]).most_common(10))
        shares = [probability / sum(best.values()) for probability in best.values()]
        assert list(ranked["choice_probs"]) == list(best)
        assert list(ranked["choice_probs"].values()) == pytest.approx(shares, rel=1e-9)
        assert ranked["settings"]["choice"].startswith("1119 options, hash ")
    assert any(result["text"] not in result["choice_probs"] for result in results["long"])


def test_a_file_gives_one_option_to_a_line(sheaf, tiny_model, tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_bytes("\ufeffyes\r\n\r\n no, é\\n\r\n@maybe".encode())
    job = tmp_path / "job.cfg"
    job.write_text('choice_file = "labels.txt";')
    common = ["--model", tiny_model, "--prompt", "A", "--threads", 1]

    for name, given in [("flag", ["--choice-file", labels]), ("key", [job])]:
        sheaf("run", *given, *common, "--out", tmp_path / name)
        assert list(sheaf.export(tmp_path / name)[0]["choice_probs"]) == [
            "yes",
            " no, é\\n",
            "@maybe",
        ]

    both = sheaf("run", *common, "--choice-file", labels, "--choice", "a", status=2)
    assert "only one of choice and choice_file" in both.stderr
    labels.write_text("yes, no\n")
    assert "labels.txt: expected two options" in sheaf("run", job, *common, status=2).stderr


def test_limits_and_bad_rows(run):
    every = [
        {"choice": [str(number) for number in range(1024)]},
        {"choice": [" one two three four"], "max_tokens": 2},
        {"choice": [str(number) for number in range(50001)]},
        {"choice": ["a", "b", "a"]},
        {"choice": ["a", "b"], "top_p": 0.5},
        {"choice": ["a", "b"], "num_beams": 2},
        {"choice": ["a", "b"], "regex": "a"},
        {"choice": ["a", "~" * 300]},
    ]
    most, cut, *bad = run([{"prompt": "A", "settings": each} for each in every], status=3)
    assert sum(most["choice_probs"].values()) == pytest.approx(1)
    assert (cut["error"]["code"], cut["completion_tokens"]) == ("incomplete", 2)
    assert " one two three four".startswith(cut["text"])

    causes = ["limit is 50000", '"a" twice', "top_p has no", "num_beams has no", "only one", "room"]
    for result, cause in zip(bad, causes, strict=True):
        assert cause in result["error"]["message"]


def test_exports_hold_the_probabilities(run, sheaf, read_results, tmp_path):
    options = [["yes", 'no, "never"'], [str(number) for number in range(1024)]]
    results = run([{"prompt": "A", "settings": {"choice": each}} for each in options])
    expected = results[0]["choice_probs"]

    _, stored = read_results(tmp_path / "job" / "results.pb")
    assert {each.text.decode(): each.probability for each in stored[0].choice_probs} == expected

    table = sheaf("export", tmp_path / "job", "--format", "csv", encoding="utf-8-sig").stdout
    few, many = csv.DictReader(io.StringIO(table))
    assert {option: float(few[f"choice_probs.{option}"]) for option in expected} == expected
    assert json.loads(many["choice_probs"]) == results[1]["choice_probs"]
