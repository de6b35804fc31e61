"""`sheaf report` on several jobs, and its tables for a screen and for a paper."""

import csv
import io
import json
import random
import re

import pytest
import report_reference as reference
from files import write_rows

ODD_NAME = r'[a]|*b* <i>&_$%#{\}~^--"'
FORMULA = "+SUM(A1)"


def make_job(sheaf, model, folder, rows, *flags, status=0):
    prompts = write_rows(folder.with_suffix(".jsonl"), rows)
    flags = ["--prompts", prompts, "--out", folder, "--threads", 1, *flags]
    sheaf("run", "--model", model, *flags, status=status)
    return folder


def report_of(sheaf, *folders):
    return json.loads(sheaf("report", *folders, "--json").stdout)


def question(number):
    return {"id": f"q{number}", "prompt": "the " * number + "river", "reference": f"r{number}"}


@pytest.fixture(scope="module")
def jobs(sheaf, tiny_model, tiny_small_model, tmp_path_factory):
    """The second has another model, other settings, and its rows in another order."""
    folder = tmp_path_factory.mktemp("jobs")
    first = [question(number) for number in range(20)]
    second = [question(number) for number in range(1, 21)]
    second[2]["reference"] = "other"
    second[4]["prompt"] = "Reworded"
    second[6]["prompt"], second[7]["prompt"] = second[7]["prompt"], second[6]["prompt"]
    random.Random(0).shuffle(second)

    sweep = ["--max-tokens", 4, "--n", 2, "--sweep", "seed=1,2", "--sweep", "top_k=5,50"]
    return (
        make_job(sheaf, tiny_model, folder / "a", first, "--max-tokens", 6),
        make_job(sheaf, tiny_small_model, folder / "b", second, *sweep),
    )


def test_rows_are_paired_by_id(sheaf, jobs):
    report = report_of(sheaf, *jobs)
    assert report["comparison"]["rows"] == {
        "paired": 16,
        "missing": {"count": 2, "ids": ["q0", "q20"]},
        "other_reference": {"count": 1, "ids": ["q3"]},
        "moved": {"count": 2, "ids": ["q7", "q8"]},
        "other_prompt": {"count": 1, "ids": ["q5"]},
    }

    points = {}
    for job in jobs:
        for result in sheaf.export(job, "--provenance"):
            name = re.sub(r",seed=\d|,default", "", f"job={job.name},{result['point']}")
            if result["id"] not in {"q0", "q20", "q3", "q7", "q8"}:
                points.setdefault(name, {}).setdefault(result["id"], []).append(result)
    assert [point["name"] for point in report["points"]] == list(points)

    ratios = {
        name: {key: reference.result_ratios(results) for key, results in rows.items()}
        for name, rows in points.items()
    }
    for point in report["points"][1:]:
        expected = reference.difference_estimate(
            "perplexity", ratios[point["name"]], ratios["job=a"]
        )
        found = point["differences"]["perplexity"]
        assert {key: found[key] for key in expected} == pytest.approx(expected)

        # Two seeds of two samples: a prompt's cost is that of one seed.
        results = [result for row in points[point["name"]].values() for result in row]
        assert point["cost"] == {
            "prompt_tokens": sum(result["prompt_tokens"] for result in results) / 64,
            "completion_tokens": sum(result["completion_tokens"] for result in results) / 32,
        }


def test_what_differs_and_what_is_left_out_is_said(sheaf, jobs):
    text = sheaf("report", *jobs).stdout
    assert text.startswith("a vs b: 16 rows in common")
    assert "  max_tokens: 6 vs 4\n" in text

    for said in text, sheaf("report", *jobs, "--format", "latex").stderr:
        assert '2 rows are left out, as not every job has the id: "q0", "q20"' in said
        assert '1 row is left out, as the references differ: "q3"' in said


def test_row_numbers_that_have_shifted_pair_nothing(sheaf, tiny_model, tmp_path):
    rows = [{"text": f"the {number}"} for number in range(4)]
    flags = ["--max-tokens", 1, "--template"]
    first = make_job(sheaf, tiny_model, tmp_path / "a", rows[1:], *flags, "{text}")
    second = make_job(sheaf, tiny_model, tmp_path / "b", rows, *flags, "Q: {text}")

    error = sheaf("report", first, second, status=2).stderr
    assert "no row in common" in error
    assert "3 rows are left out, as the jobs give the id to other rows" in error
    assert "is given twice" in sheaf("report", first, f"{first}/", status=2).stderr


@pytest.fixture(scope="module")
def sweep(sheaf, tiny_model, tmp_path_factory):
    """Twelve points. Only the first two may repeat a word, and ten have long names."""
    folder = tmp_path_factory.mktemp("sweep")
    (folder / "job.cfg").write_text(f"""
        max_tokens = 12; logit_bias = ( (258, 30.0), (259, 29.0), (260, 29.0), (273, 29.0) );
        sweep = {{ points = (
          {{ name = {json.dumps(ODD_NAME)}; temperature = 0.0; }},
          {{ name = "{FORMULA}"; temperature = 0.5; }},
          {{ name = "{"語" * 21}"; no_repeat_ngram_size = 2;
             grid = {{ top_k = [10, 20, 30, 40, 50]; temperature = [1.0, 2.0]; }}; }} ); }};
    """)
    rows = [{"prompt": f"the {number}"} for number in range(12)]
    return make_job(sheaf, tiny_model, folder / "job", rows, folder / "job.cfg")


def test_twelve_points_fit_a_screen(sheaf, sweep):
    points = report_of(sheaf, sweep)["points"]
    lines = sheaf("report", sweep).stdout.splitlines()
    assert len(points) == 12 and len(lines) <= 40
    assert max(len(line) + line.count("語") for line in lines[1:]) <= 100

    titles, *rows = (re.split(r" {2,}", line) for line in lines[2:15])
    for point, row in zip(points, rows, strict=True):
        cells = dict(zip(titles, row, strict=True))
        value = point["measures"]["perplexity"]["value"]
        assert float(cells["perplexity"]) == pytest.approx(value, rel=0.01)
        assert cells["out"] == f"{point['cost']['completion_tokens']:.1f}"


def test_csv_has_the_numbers_of_json(sheaf, sweep):
    points = report_of(sheaf, sweep)["points"]
    rows = list(csv.DictReader(io.StringIO(sheaf("report", sweep, "--format", "csv").stdout)))
    assert [row["point"] for row in rows[:3]] == [ODD_NAME, f"'{FORMULA}", points[2]["name"]]
    assert [row["top_k"] for row in rows[:3]] == ["", "", "10"]

    least = min(point["measures"]["rep_2"]["value"] for point in points)
    for point, row in zip(points[1:], rows[1:], strict=True):
        value, difference = point["measures"]["rep_2"], point["differences"]["rep_2"]
        assert float(row["rep_2"]) == value["value"]
        assert float(row["rep_2_difference_high"]) == difference["high"]
        assert row["rep_2_marked"] == json.dumps(difference["marked"])
        assert row["rep_2_best"] == json.dumps(value["value"] == least)


@pytest.mark.parametrize(
    ("form", "name", "best"),
    [
        ("markdown", r'| \[a\]\|\*b\* \<i\>\&\_\$%\#{\\}\~\^--" | ', r"| **0.0**\* |"),
        (
            "latex",
            r"{[}a]\textbar{}{*}b{*} \textless{}i\textgreater{}\&\_\$\%\#\{\textbackslash{}\}"
            r"\textasciitilde{}\textasciicircum{}-{}-\texttt{\char34} & ",
            r"& \textbf{0.0}$^*$ &",
        ),
    ],
)
def test_a_table_for_a_paper(sheaf, sweep, form, name, best):
    first = report_of(sheaf, sweep)["points"][0]["measures"]["perplexity"]
    text = sheaf("report", sweep, "--format", form, "--measures", "perplexity,rep_2").stdout

    (line,) = [line for line in text.splitlines() if line.startswith(name)]
    numbers = [float(number) for number in re.findall(r"[\d.]+", line.removeprefix(name))]
    assert numbers[:3] == pytest.approx([first["value"], first["low"], first["high"]], rel=0.01)
    assert best in text and best not in line


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--measures", "diversty"], 'did you mean "diversity"'),
        (["--measures", "accuracy"], "no point has the measure accuracy"),
        (["--json", "--format", "csv"], "--json has no effect"),
        (["--json", "--all"], "--all has no effect"),
    ],
)
def test_flags_that_cannot_be_followed_are_refused(sheaf, sweep, flags, message):
    assert message in sheaf("report", sweep, *flags, status=2).stderr


def test_the_page_shows_the_samples_that_were_selected(sheaf, jobs, tmp_path):
    page = tmp_path / "page.html"
    sheaf("report", jobs[1], "--select", "logprob", "--accept-cut", "--html", page)
    data = json.loads(re.search(r'"application/json">(.*)</script>', page.read_text())[1])

    results = sheaf.export(jobs[1])
    assert len(data["examples"]) >= 12
    for example in data["examples"]:
        own = [each for each in results if each["id"] == example["id"]]
        own = [each for each in own if "top_k=50" in each["point"]]
        best = max(own, key=lambda each: each["logprob"] / each["completion_tokens"])
        assert example["outputs"][1]["excerpt"]["text"] == best["text"].replace("\0", "\ufffd")


def test_of_many_points_the_first_and_the_best_are_shown(sheaf, tiny_model, tmp_path):
    lengths = ",".join(map(str, range(1, 31)))
    flags = ["--ignore-eos", "--sweep", f"max_tokens={lengths}"]
    job = make_job(sheaf, tiny_model, tmp_path / "job", [question(1), question(2)], *flags)

    lines = sheaf("report", job, "--best-by", "tokens").stdout.splitlines()
    assert [int(line.split()[0]) for line in lines[3:23]] == [1, *range(12, 31)]
    assert lines[22].split()[1:3] == ["best", "30.0"]
    assert "Best tokens: 30.0 at max_tokens=30" in lines and len(lines) <= 40
