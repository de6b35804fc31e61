"""`sheaf report`, against an independent computation from the exported results."""

import json
import os
import random
import re
import signal
import sys

import numpy as np
import pytest
import report_reference as reference
from cluster import wait_for
from files import write_rows
from processes import children_of, finish, hold_midway, running

# A random model repeats words only if it has few: " the", " a", " w", " and", and end of text.
FEW_WORDS = '{"258": 30, "259": 29.5, "260": 29, "273": 29, "502": 27}'
SWEEP = """
max_tokens = 20;
sweep = {
  grid = { seed = [1, 2]; };
  points = ( { name = "warm"; n = 2; grid = { temperature = [1.0, 2.0]; }; },
             { name = "greedy"; temperature = 0; },
             { name = "drafted"; n = 2; draft_ngram = 2; draft_tokens = 2; },
             { name = "beam"; num_beams = 2; n = 2; prompt_logprobs = true; } );
};
"""
POINTS = ["warm,temperature=1", "warm,temperature=2", "greedy", "drafted", "beam"]


def command_for(model, folder, rows):
    prompts = folder / "prompts.jsonl"
    write_rows(prompts, rows)
    return ["run", "--model", model, "--prompts", prompts, "--out", folder / "job", "--threads", 1]


@pytest.fixture
def run(sheaf, tiny_model, tmp_path):
    def run_rows(rows, *flags, status=0):
        sheaf(*command_for(tiny_model, tmp_path, rows), *flags, status=status)
        return tmp_path / "job"

    return run_rows


def report_of(sheaf, folder):
    return json.loads(sheaf("report", folder, "--json").stdout, parse_constant=pytest.fail)


def ratios_of(prompts):
    return {index: reference.result_ratios(results) for index, results in prompts.items()}


def assert_close(found, expected, where):
    close = {
        key: None if number is None else pytest.approx(number, rel=1e-6, abs=1e-8)
        for key, number in expected.items()
    }
    assert {key: found[key] for key in close} == close, where


def check_references(found, results):
    texts = {result["index"]: reference.references_of(result) for result in results}
    texts = [text for text in texts.values() if text]
    if not texts:
        assert found is None
        return None

    ratios = [reference.text_ratios(of_row) for of_row in texts]
    for name, estimate in found["measures"].items():
        assert_close(estimate, reference.value_estimate(name, ratios), name)

    labels = sorted(set().union(*texts))
    are_labels = len(labels) <= 12 and all(len(label.encode()) <= 64 for label in labels)
    assert (found["count"], found["labels"]) == (len(texts), labels if are_labels else None)
    return found["labels"]


def checked_report(sheaf, folder):
    """The JSON report, once every number in it has been compared with the reference's."""
    report = report_of(sheaf, folder)
    results = sheaf.export(folder, "--provenance", "--partial")
    points = reference.pool(results)
    labels = check_references(report["references"], results)
    assert sum(point["count"] for point in report["points"]) == len(results)

    first = ratios_of(points[report["points"][0]["name"]])
    assert report["points"][0]["differences"] is None

    for place, point in enumerate(report["points"]):
        prompts = points[point["name"]]
        own = [result for results in prompts.values() for result in results]
        assert (point["prompts"], point["count"]) == (len(prompts), len(own))
        assert point["failed"] == len(own) - len(reference.successes(own))
        assert point["confusion"] == (labels and reference.confusion(own, labels))

        ratios = ratios_of(prompts)
        for name in reference.result_ratios([]):
            estimate = point["measures"][name]
            where = point["name"], name
            assert_close(estimate, reference.value_estimate(name, ratios.values()), where)
            if place > 0:
                expected = reference.difference_estimate(name, ratios, first)
                assert_close(point["differences"][name], expected, where)
    return report


@pytest.fixture(scope="module")
def sweep(sheaf, tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    choose = random.Random(0).choices
    rows = [
        {
            "prompt": " ".join(choose(["the", "a", "and", "river"], k=3 + i % 5)),
            "reference": " ".join(choose(["the", "a", "and"], k=1 + i % 13)),
        }
        for i in range(48)
    ]
    rows[3] = {"no_prompt": True}
    rows[7]["settings"] = {"top_p": 0.9}  # an error only beside beams

    (folder / "job.cfg").write_text(SWEEP)
    command = command_for(tiny_model, folder, rows)
    sheaf(*command, folder / "job.cfg", "--logit-bias", FEW_WORDS, status=3)
    return folder / "job"


def test_every_number_of_a_sweep_equals_the_reference(sheaf, sweep):
    report = checked_report(sheaf, sweep)
    warm, hot, greedy, drafted, beam = report["points"]

    assert [point["name"] for point in report["points"]] == POINTS
    assert [point["seeds"] for point in report["points"]] == [2, 2, 1, 2, 1]
    assert (hot["group"], hot["swept"]) == ("warm", {"temperature": 2})
    assert report["job"]["complete"]

    for name in reference.result_ratios([]).keys() - reference.TIMINGS - {"reasoning_tokens"}:
        assert any(point["measures"][name]["low"] is not None for point in report["points"]), name
    assert greedy["measures"]["distinct_2"]["value"] is None
    assert greedy["differences"]["rep_2"]["low"] > 0
    assert beam["differences"]["tokens"]["prompts"] == 46
    assert drafted["differences"]["rep_2"].items() >= reference.estimate(0, prompts=47).items()


@pytest.mark.parametrize("name", ["tokens", "finish_stop", "perplexity", "diversity", "distinct_2"])
def test_intervals_agree_with_a_bootstrap_over_prompts(sheaf, sweep, name):
    point = report_of(sheaf, sweep)["points"][1]
    points = reference.pool(sheaf.export(sweep, "--provenance"))
    tables = reference.paired_tables(name, *(ratios_of(points[POINTS[i]]) for i in (1, 0)))

    for estimate, function in [
        (point["measures"][name], reference.measure_function(name, tables[0])),
        (point["differences"][name], reference.difference_function(name, tables)),
    ]:
        low, high = reference.bootstrap(function, len(tables[0]))
        bounds = estimate["low"], estimate["high"]
        assert bounds == pytest.approx((low, high), abs=0.12 * (high - low))


def test_the_tables_show_the_same_numbers(sheaf, sweep):
    greedy = report_of(sheaf, sweep)["points"][2]
    text = sheaf("report", sweep, "--all").stdout
    assert max(map(len, text.splitlines()[1:])) <= 100

    cells = []
    for table in text.split("\n\n"):
        rows = [re.split(r" {2,}", line) for line in table.splitlines()]
        if "rep-2 %" in rows[0]:
            cells += [row[rows[0].index("rep-2 %")] for row in rows if row[0] == "greedy"]

    value, difference = greedy["measures"]["rep_2"], greedy["differences"]["rep_2"]
    assert cells == [
        f"{100 * value['value']:.1f}",
        f"[{100 * value['low']:.1f}, {100 * value['high']:.1f}]",
        f"* {100 * difference['value']:+.1f} "
        f"[{100 * difference['low']:.1f}, {100 * difference['high']:.1f}]",
    ]


def test_words_are_split_at_unicode_white_space(sheaf, run):
    spaces = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]
    texts = [f"{gap}é{gap}語{gap * 2}é{gap}語 é" for gap in [*spaces, "\u200b", "\ufeff", "\0"]]
    rows = [{"prompt": "a", "continuation": text, "reference": text} for text in texts]
    rows += [{"prompt": "a", "continuation": ids} for ids in ([], [127], [127, 220, 128, 220, 129])]

    report = checked_report(sheaf, run(rows))
    assert report["points"][0]["measures"]["exact_match"]["value"] == 1


def test_labels_are_counted_even_before_they_appear_as_references(sheaf, run):
    pairs = [("yes", " no"), ("yes", "yes\n"), ("yes", "Yes"), (" no ", "7"), ("no", "no")]
    pairs += [(7, " 7"), ("no", "yes"), ("", "yes"), (None, "no"), ("\x1b[2J\n", "")]
    rows = [{"prompt": "a", "Reference": label, "continuation": text} for label, text in pairs]
    folder = run(rows)

    report = checked_report(sheaf, folder)
    assert report["references"]["labels"] == ["\x1b[2J", "7", "no", "yes"]
    assert report["points"][0]["measures"]["exact_match"]["value"] == pytest.approx(3 / 8)
    assert report["points"][0]["confusion"][2:] == [[0, 1, 1, 1, 0], [0, 0, 1, 1, 1]]

    text = sheaf("report", folder).stdout
    assert "\x1b" not in text
    assert text.splitlines()[-5].split() == [r'"\x1b[2J"', '"7"', '"no"', '"yes"', "other"]
    assert text.splitlines()[-1].split() == ['"yes"', "0", "0", "1", "1", "1"]


def test_any_reference_of_a_list_matches(sheaf, run):
    pairs = [(["yes", "aye"], " aye"), (["no", 0], "0"), (["no", None, " "], "yes"), ([], "no")]
    pairs += [({"text": ["no"]}, "no"), ([["no"]], "no")]
    folder = run([{"prompt": "a", "reference": each, "continuation": text} for each, text in pairs])

    report = checked_report(sheaf, folder)
    match = report["points"][0]["measures"]["exact_match"]
    assert (match["value"], match["prompts"]) == (pytest.approx(2 / 3), 3)
    assert report["references"]["labels"] == ["0", "aye", "no", "yes"]
    warning = sheaf("report", folder).stderr
    assert "leaves out 2 of the rows, first that of index 4" in warning
    assert "--reference-field" in warning


def test_perplexities_are_compared_on_the_log_scale(sheaf, run):
    rows = [{"prompt": f"the {i}"} for i in range(4)]
    folder = run(rows, "--max-tokens", 1, "--ignore-eos", "--sweep", "temperature=100,0")
    hot, greedy = checked_report(sheaf, folder)["points"]

    wide, narrow = hot["measures"]["perplexity"], greedy["measures"]["perplexity"]
    assert wide["high"] > np.e**2 * wide["low"] and wide["low"] > narrow["high"]
    assert greedy["differences"]["perplexity"]["high"] < 0


def test_only_what_differs_is_marked(sheaf, run, tmp_path):
    job = tmp_path / "job.cfg"
    job.write_text(
        "temperature = 0; max_tokens = 4; ignore_eos = true; sweep = { points = ("
        '{ name = "one"; }, { name = "same"; }, { name = "short"; max_tokens = 2; }); };'
    )
    folder = run([{"prompt": f"the {i}"} for i in range(20)], job)
    _, same, short = checked_report(sheaf, folder)["points"]

    assert {estimate["low"] for estimate in same["differences"].values()} == {None}
    assert short["differences"]["tokens"] == reference.estimate(-2, -2, -2, prompts=20) | {
        "p": 2**-19,
        "adjusted_p": 2**-18,
        "marked": True,
    }
    lines = sheaf("report", folder, "--all").stdout.splitlines()
    assert {line.split()[0] for line in lines if "  * " in line} == {"short"}


def test_one_prompt_has_values_but_no_intervals(sheaf, run):
    flags = ["--logit-bias", FEW_WORDS, "--max-tokens", 4, "--sweep", "n=2,1001"]
    folder = run([{"prompt": "a"}], *flags)

    point = checked_report(sheaf, folder)["points"][1]
    assert point["differences"]["distinct_1"]["value"] < 0
    assert {estimate["low"] for estimate in point["measures"].values()} == {None}
    assert "nan" not in sheaf("report", folder).stdout


def test_a_job_of_failures_has_only_a_failure_rate(sheaf, run):
    folder = run([{"text": "a"}, {"text": "b"}, {"prompt_token_ids": [9999]}], status=3)

    measures = checked_report(sheaf, folder)["points"][0]["measures"]
    assert [name for name in measures if measures[name]["value"] is not None] == ["failures"]
    assert 0 < measures["failures"]["low"] < measures["failures"]["high"] == 1
    assert "3 failed" in sheaf("report", folder).stdout


def test_a_running_job_and_an_unfinished_one(sheaf, tiny_model, tmp_path):
    rows = [{"prompt": f"the {i}"} for i in range(500)]
    flags = ["--logit-bias", FEW_WORDS, "--max-tokens", 60, "--sweep", "temperature=1,0"]
    command = sheaf.command(*command_for(tiny_model, tmp_path, rows), *flags, "--workers", 1)
    folder = tmp_path / "job"

    with running(command) as process:
        workers = wait_for(lambda: children_of(process.pid))
        hold_midway(sheaf, folder, 1000, workers)
        report = report_of(sheaf, folder)
        assert not report["job"]["complete"]
        assert 0 < sum(point["count"] for point in report["points"]) == report["job"]["done"]

        for pid in process.pid, *workers:
            os.kill(pid, signal.SIGKILL)
        finish(process, -signal.SIGKILL)

    assert checked_report(sheaf, folder)["job"]["done"] < 1000
    assert "unfinished" in sheaf("report", folder).stdout


def test_a_folder_without_a_job_is_refused(sheaf, tmp_path):
    assert "is not a job folder" in sheaf("report", tmp_path, status=2).stderr


def test_a_page_that_cannot_be_written_is_an_error(sheaf, sweep, tmp_path):
    path = tmp_path / "missing" / "page.html"
    assert f"writing {path}" in sheaf("report", sweep, "--html", path, status=1).stderr
