"""What `sheaf export` promises of every format: whole lines, and no word or flag left out."""

import json
import shutil

import pytest
from files import ROOT, write_rows

BREAKS = "a\u2028b\u2029c\x85d"


@pytest.fixture(scope="module")
def job(sheaf, tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    rows = [
        {"id": BREAKS, "prompt": BREAKS, BREAKS: [BREAKS]},
        {"messages": [{"role": "user", "content": BREAKS}]},
    ]
    flags = ["--model", tiny_model, "--prompts", write_rows(folder / "rows.jsonl", rows)]
    sheaf("run", *flags, "--choice", BREAKS, "--out", folder / "job", status=3)
    return folder / "job"


def test_a_record_is_one_line_to_splitlines(sheaf, job):
    def read(*arguments):
        return [json.loads(line) for line in sheaf(*arguments).stdout.splitlines()]

    plain, chat = read("export", job)
    assert (plain["id"], plain["prompt"], plain["text"]) == (BREAKS, BREAKS, BREAKS)
    assert plain["meta"] == {BREAKS: [BREAKS]}
    assert chat["messages"][0]["content"] == BREAKS

    assert read("export", job, "--format", "openai")[0]["custom_id"] == BREAKS
    assert read("export", job, "--format", "continuations")[0]["continuation"] == BREAKS
    [status] = read("status", job, "--json")
    assert json.dumps(BREAKS) in json.dumps(status)
    assert len((job / "status.json").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("openai", "--provenance"),
        ("text", "--provenance"),
        ("continuations", "--provenance"),
        ("jsonl", "--no-spreadsheet-guard"),
        ("pb", "--failed"),
    ],
)
def test_a_flag_that_the_format_would_ignore_is_refused(sheaf, job, name, flag):
    done = sheaf("export", job, "--format", name, flag, status=2)
    assert flag in done.stderr and done.stdout == ""


def test_an_unfinished_job_says_so(sheaf, tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/formats/v1/half-done", tmp_path / "job")
    status = sheaf.status(folder)

    done = sheaf("export", folder, status=3)
    assert f"unfinished: it has {status['done']} of {status['total']} results" in done.stderr
    assert 0 < len(done.stdout.splitlines()) == status["done"] < status["total"]

    accepted = sheaf("export", folder, "--partial")
    assert (accepted.stdout, accepted.stderr) == (done.stdout, "")
    assert "The job is unfinished" in sheaf("report", folder).stdout
