"""Exporting to a file, choosing fields and results, and the errors in a run's summary."""

import csv
import io
import json
import resource
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest
from files import write_rows

SCHEMA = {
    "type": "object",
    "properties": {"label": {"enum": ["a", "b"]}, "sure": {"type": "boolean"}},
    "required": ["label", "sure"],
    "additionalProperties": False,
}
SHORT = {"max_tokens": 2, "min_tokens": 2}
ROWS = [
    {"id": "q1", "prompt": "One", "topic": "x", "text": "mine", "settings": SHORT},
    {"id": "q2", "prompt": 2, "doc": {"a.b": 7}},
    {"id": "q3", "prompt": "Three", "settings": {"json_schema": SCHEMA, "max_tokens": 200}},
    {"id": "q4", "prompt": "Four", "settings": {"json_schema": SCHEMA, "max_tokens": 1}},
    {"id": "q5", "prompt": 5, "topic": "y"},
]


@pytest.fixture(scope="module")
def job(sheaf, tiny_model, tmp_path_factory):
    home = tmp_path_factory.mktemp("export")
    prompts = write_rows(home / "rows.jsonl", ROWS)
    flags = ["--model", tiny_model, "--prompts", "rows.jsonl", "--out", "job"]
    done = sheaf("run", *flags, cwd=home, status=3)
    return SimpleNamespace(folder=home / "job", prompts=prompts, summary=done.stderr)


def read_csv(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize(
    ("name", "flags", "format_name"),
    [("a.jsonl", [], "jsonl"), ("a.CSV", [], "csv"), ("a.dat", ["--format", "text"], "text")],
)
def test_the_name_gives_the_format(sheaf, job, tmp_path, name, flags, format_name):
    assert sheaf("export", job.folder, "--out", name, *flags, cwd=tmp_path).stdout == ""
    assert (tmp_path / name).read_bytes() == sheaf.export_bytes(job.folder, "--format", format_name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_replaced_file_keeps_its_permissions_and_its_link(sheaf, job, tmp_path):
    private, link = tmp_path / "private.jsonl", tmp_path / "link.jsonl"
    private.touch(0o600)
    link.symlink_to(private)

    sheaf("export", job.folder, "--out", link)
    assert link.is_symlink() and private.stat().st_mode & 0o777 == 0o600
    assert len(private.read_bytes().splitlines()) == len(ROWS)


def test_an_export_that_cannot_be_written_leaves_the_earlier_one(sheaf, job, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    out = tmp_path / "a.jsonl"
    out.write_text("earlier")
    command = sheaf.command("export", job.folder, "--out", out)
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files)
    assert done.returncode == 1 and "File too large" in done.stderr
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "earlier"


def test_the_job_and_its_prompts_are_never_replaced(sheaf, job, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in [job.prompts, *job.folder.iterdir()]}

    def refusal(source, out, cwd):
        return sheaf("export", source, "--out", out, "--format=jsonl", cwd=cwd, status=2).stderr

    before = contents()
    home = job.folder.parent
    (tmp_path / "link").symlink_to(job.folder / "job.db")
    lone = shutil.copy(job.folder / "results.pb", tmp_path / "lone.pb")

    assert "own files" in refusal("job", "job/results.pb", home)
    assert "own files" in refusal(job.folder, "link", tmp_path)
    assert "own files" in refusal(lone, "lone.pb", tmp_path)
    assert "reads its prompts" in refusal("job", "job/../rows.jsonl", home)
    assert "reads its prompts" in refusal(job.folder, job.prompts, tmp_path)
    assert "is a folder" in refusal("job", "job", home)
    assert contents() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "a.xlsx"], "does not tell the format"),
        (["--fields", "id,topik"], 'unknown field "topik"; did you mean "topic"?'),
        (["--fields", "id,id"], '"id" twice'),
        (["--fields", "id,"], "names with commas between them"),
    ],
)
def test_a_mistake_is_named(sheaf, job, tmp_path, flags, message):
    done = sheaf("export", job.folder, *flags, cwd=tmp_path, status=2)
    assert message in done.stderr and done.stdout == ""
    assert not list(tmp_path.iterdir())


def test_fields_come_in_the_order_and_under_the_names_given(sheaf, job):
    names = ["topic", "id", "meta.text", "text", "doc.a.b", "error.code"]
    first, second, *_ = sheaf.export(job.folder, "--fields", ",".join(names))
    assert list(first) == names
    assert list(first.values()) == ["x", "q1", "mine", first["text"], None, None]
    assert first["text"] != "mine"
    assert list(second.values()) == [None, "q2", None, "", 7, "bad_row"]

    table = sheaf.export_bytes(job.folder, "--format=csv", "--fields=topic")
    assert read_csv(table) == [{"topic": row.get("topic", "")} for row in ROWS]


def test_failed_and_cut_choose_results(sheaf, job):
    def ids(*flags):
        return [result["id"] for result in sheaf.export(job.folder, *flags)]

    assert ids("--failed") == ["q2", "q4", "q5"]
    assert ids("--cut") == ["q1", "q4"]
    table = read_csv(sheaf.export_bytes(job.folder, "--format=csv", "--failed", "--cut"))
    assert [row["id"] for row in table] == ["q1", "q2", "q4", "q5"]


def test_a_schemas_output_is_parsed(sheaf, job):
    plain, _, whole, cut, _ = sheaf.export(job.folder)
    assert "parsed" not in plain and cut["parsed"] is None
    assert whole["parsed"] == json.loads(whole["text"])

    table = read_csv(sheaf.export_bytes(job.folder, "--format=csv"))
    assert [row["parsed.label"] for row in table] == ["", "", whole["parsed"]["label"], "", ""]


def test_the_summary_has_the_commonest_errors_with_a_row_for_each(job):
    first, second = (line for line in job.summary.splitlines() if ' row "' in line)
    assert first == 'sheaf: 2 with bad_row, as in row "q2": line 2: prompt: expected a string'
    assert second.startswith('sheaf: 1 with incomplete, in row "q4": ')


def test_a_run_makes_no_folder_with_the_name_of_an_export(sheaf, tiny_model, job, tmp_path):
    flags = ["--model", tiny_model, "--prompt", "a", "--out", "results.csv"]
    done = sheaf("run", *flags, cwd=tmp_path, status=2)
    assert "`sheaf export DIR --out results.csv`" in done.stderr
    assert not list(tmp_path.iterdir())

    kept = shutil.copytree(job.folder, tmp_path / "results.csv")
    assert "nothing is left" in sheaf("run", "--out", kept, cwd=job.folder.parent, status=3).stderr
