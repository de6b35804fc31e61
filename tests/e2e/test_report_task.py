"""The flags with which `sheaf report` scores a task. tests/results/test_task.c has the measures."""

import csv
import json
import math

import pytest
from files import write_rows

OPTIONS = ['{"n": 1}', '{"n": 2.0}', "none"]


@pytest.fixture(scope="module")
def job(sheaf, tiny_model, tmp_path_factory):
    """A folder, and its results."""
    out = tmp_path_factory.mktemp("task") / "job"
    rows = [{"id": f"q{i}", "prompt": f"the {i}", "reference": 1 + i % 2} for i in range(6)]
    flags = [word for option in OPTIONS for word in ("--choice", option)]
    flags += ["--sweep", "temperature=20,50", "--n", 3, "--threads", 1]
    return out, sheaf.run_rows(tiny_model, rows, out, *flags)


def report_of(sheaf, *arguments):
    return json.loads(sheaf("report", *arguments, "--json").stdout)


def values_of(report, name):
    return [point["measures"][name]["value"] for point in report["points"]]


def by_point(results):
    names = dict.fromkeys(result["point"] for result in results)
    return [[result for result in results if result["point"] == name] for name in names]


def is_right(result):
    return result["text"] == OPTIONS[result["meta"]["reference"] - 1]


def test_a_member_of_the_json_is_compared_as_a_number(sheaf, job):
    folder, results = job
    done = sheaf("report", folder, "--json", "--extract-field", "n")
    report = json.loads(done.stdout)

    shares = [sum(map(is_right, own)) / len(own) for own in by_point(results)]
    assert values_of(report, "accuracy") == pytest.approx(shares)
    assert report["best"]["value"] == pytest.approx(max(shares))
    assert f"{sum(r['text'] == 'none' for r in results)} hold no answer" in done.stderr


def test_scores_pick_samples_and_missing_ones_are_named(sheaf, job, tmp_path):
    folder, results = job
    scores, selected = tmp_path / "scores.csv", tmp_path / "selected.jsonl"
    with scores.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file, delimiter=";")
        table.writerow(["ID", "Point", "Sample", "Score"])
        table.writerows(
            [r["id"], r["point"], r["sample"], f"-{r['sample']},5"] for r in results[1:]
        )

    flags = ["--match", "exact", "--scores", scores, "--select", "score", "--selected", selected]
    done = sheaf("report", folder, "--json", *flags)
    assert 'no score for 1 of the texts: id "q0", sample 0 at temperature=20' in done.stderr
    assert values_of(json.loads(done.stdout), "score") == pytest.approx([-4 / 6, -0.5])
    assert list(map(json.loads, selected.read_text().splitlines())) == [results[1], *results[3::3]]


def test_an_export_with_verdicts_gives_pass_at_k(sheaf, job, tmp_path):
    folder, results = job
    rows = [result | {"passed": result["sample"] == 0} for result in results]
    flags = ["--scores", write_rows(tmp_path / "s.jsonl", rows), "--score-field", "passed"]
    report = report_of(sheaf, folder, *flags, "--match", "score", "--pass-at", 2)
    assert values_of(report, "pass_at_k") == pytest.approx([2 / 3, 2 / 3])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "q9"}, 'no result for 1 of the scores: id "q9", sample 0 (line 2)'),
        ({"point": "temperature=2"}, 'line 2: unknown point "temperature=2"'),
        ({"sample": 1, "score": "good"}, 'line 2: the score "good" is not'),
        ({}, "line 2: line 1 has the same id, point and sample"),
    ],
)
def test_bad_scores_are_refused(sheaf, job, tmp_path, change, message):
    row = {"id": "q0", "point": "temperature=20", "sample": 0, "score": 1}
    scores = write_rows(tmp_path / "s.jsonl", [row, row | change])
    assert message in sheaf("report", job[0], "--scores", scores, status=2).stderr


def test_an_absent_or_empty_file_of_scores_is_named(sheaf, job, tmp_path):
    command = ["report", job[0], "--scores", "s.csv"]
    assert "--scores: opening s.csv: No such" in sheaf(*command, cwd=tmp_path, status=2).stderr
    (tmp_path / "s.csv").write_text("id,score\n")
    assert "--scores: s.csv holds no rows" in sheaf(*command, cwd=tmp_path, status=2).stderr


def test_flags_that_cannot_apply_are_refused(sheaf, job):
    folder, _ = job
    for flags, message in [
        (["--extract", "(a"], "--extract: at byte 2"),
        (["--pass-at", 4], "the most is 3"),
        (["--select", "vote", "--selected", folder / "job.db"], "one of a job's own files"),
        (["--best-by", "score"], "needs two points that have score"),
    ]:
        assert message in sheaf("report", folder, *flags, status=2).stderr


def test_a_judge_gives_the_perplexity_of_a_scoring_job(sheaf, job, tiny_model, tmp_path):
    folder, results = job
    judge = tiny_model.with_name("tiny-llama")
    rows = [{"prompt": r["prompt"], "continuation": r["text"], "at": r["point"]} for r in results]
    scored = sheaf.run_rows(judge, rows, tmp_path / "scored", "--chat=false", "--threads", 1)

    expected = [
        math.exp(-sum(r["logprob"] for r in own) / sum(r["completion_tokens"] for r in own))
        for own in by_point([result | {"point": result["meta"]["at"]} for result in scored])
    ]
    report = report_of(sheaf, folder, "--judge", judge, "--best-by", "judge_perplexity")
    assert values_of(report, "judge_perplexity") == pytest.approx(expected)
    assert report["best"]["value"] == pytest.approx(min(expected))


def test_a_few_rows_prove_no_more_than_a_sign_test(sheaf, tiny_model, tmp_path):
    rows = [{"prompt": f"the {i}", "reference": "y" if i else "z"} for i in range(8)]
    sweep = ["--sweep", "regex=x,y", "--threads", 1]
    sheaf.run_rows(tiny_model, rows, tmp_path / "job", *sweep)

    report = report_of(sheaf, tmp_path / "job")
    assert values_of(report, "accuracy") == [0, 7 / 8]
    assert report["points"][1]["differences"]["accuracy"]["p"] == pytest.approx(2 * 0.5**8)
