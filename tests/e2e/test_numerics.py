"""A job of an earlier numerics version can be read, but nothing more is computed for it."""

import json
import shutil

import pytest
from kept_formats import FORMATS, JOB, check_results, contents, digest_in, results_of
from processes import digest_of
from stores import cut, opened

pytestmark = pytest.mark.usefixtures("fixture_hub")

INT8 = ["--precision", "int8"]
ROWS_FAILED = 3


@pytest.fixture
def kept(tmp_path):
    """A copy of two jobs of the first int8."""
    return shutil.copytree(FORMATS / "int8-1", tmp_path / "kept")


def is_refusal(text):
    has_cause = "began with numerics version 1" in text and "this Sheaf has version" in text
    return has_cause and "the release that began it" in text and "another --out" in text


def first_half(kept):
    return [result for result in results_of(kept) if result["index"] < 3]


def enqueue(folder, state):
    """Puts a job where a daemon that was stopped for an upgrade would have left it."""
    job_id = json.loads((folder / "status.json").read_text())["header"]["seal"]["job_id"]
    (state / "jobs").mkdir(parents=True, exist_ok=True)
    (state / "sheaf.state").write_text("1\n")
    queued = shutil.copytree(folder, state / "jobs" / job_id)
    entry = {"priority": 0, "cancelled": False, "submitted_ms": 1, "tag": "", "token": job_id}
    (queued / "queue.json").write_text(json.dumps(entry))
    return queued


@pytest.mark.parametrize(("precision", "version"), [("f32", 1), ("int8", 2)])
def test_each_precision_has_its_own_version(sheaf, tiny_model, tmp_path, precision, version):
    job = ["--model", tiny_model, "--prompt", "It", "--max-tokens", 1, "--precision", precision]
    sheaf("run", *job, "--out", tmp_path / "job")
    assert sheaf.status(tmp_path / "job")["header"]["seal"]["numerics"]["version"] == version


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("half-done", ["run"]),
        ("half-done", ["run", JOB, *INT8]),
        ("half-done", ["check", JOB, *INT8]),
        ("finished", ["run", JOB, "--retry-failed"]),
    ],
    ids=["folder alone", "same command", "check", "retry"],
)
def test_more_work_is_refused_and_changes_nothing(sheaf, kept, name, command):
    before = contents(kept)
    assert is_refusal(sheaf(*command, "--out", name, cwd=kept, status=2).stderr)
    assert contents(kept) == before


def test_a_finished_job_cannot_grow(sheaf, kept):
    rows = (FORMATS / "rows.jsonl").read_text()
    (kept / "longer.jsonl").write_text(rows + '{"prompt": "One more"}\n')
    stores = [kept / "finished" / "job.db", kept / "finished" / "results.pb"]
    before = [path.read_bytes() for path in stores]

    job = [JOB, "--prompts", "longer.jsonl", "--out", "finished"]
    assert is_refusal(sheaf("run", *job, cwd=kept, status=2).stderr)
    assert [path.read_bytes() for path in stores] == before


def test_its_results_can_be_read(sheaf, kept):
    check_results(sheaf.export(kept / "finished"), results_of(kept))
    check_results(sheaf.export(kept / "half-done", "--partial"), first_half(kept))
    assert "nucleus" in sheaf("report", kept / "finished").stdout
    assert "cannot be compared" in sheaf("verify", kept / "finished", status=2).stderr


def test_a_finished_job_stays_finished_and_keeps_its_version(sheaf, kept):
    folder, digest = kept / "finished", digest_in(kept)
    done = sheaf("run", JOB, *INT8, "--out", folder, status=ROWS_FAILED)
    assert "nothing is left" in done.stderr
    assert digest_of(done.stderr) == digest
    assert sheaf.status(folder)["header"]["seal"]["numerics"]["version"] == 1


def test_healing_from_the_other_file_needs_no_arithmetic(sheaf, kept):
    folder, digest = kept / "finished", digest_in(kept)
    cut(folder / "results.pb", 10)

    done = sheaf("run", "--out", folder, status=ROWS_FAILED)
    assert "was damaged" in done.stderr
    assert digest_of(done.stderr) == digest
    check_results(sheaf.export(folder), results_of(kept))


def test_healing_says_what_cannot_be_computed_again(sheaf, kept):
    folder, expected = kept / "finished", results_of(kept)
    (folder / "results.pb").unlink()
    with opened(folder) as database:
        database.execute("UPDATE results SET record = substr(record, 2) WHERE row = 0")
    damaged = (folder / "job.db").read_bytes()

    said = sheaf("run", "--out", folder, status=2).stderr
    assert "this Sheaf cannot compute the others" in said
    assert is_refusal(said)
    assert (folder / "job.db.damaged").read_bytes() == damaged
    intact = [result for result in expected if result["index"] > 0]
    check_results(sheaf.export(folder, "--partial"), intact)


def test_a_daemon_fails_it_and_serves_its_results(sheaf, cluster, kept):
    half_done = enqueue(kept / "half-done", kept / "state")
    finished = enqueue(kept / "finished", kept / "state")
    stores = [half_done / "job.db", finished / "job.db", finished / "results.pb"]
    before = [path.read_bytes() for path in stores]

    daemon = cluster.serve(state=kept / "state")
    assert is_refusal(daemon.wait(half_done.name, "failed")["cause"])
    assert is_refusal(daemon("resume", half_done.name, status=2).stderr)
    for job in half_done, finished:
        assert is_refusal(daemon("resume", job.name, "--retry-failed", status=2).stderr)
    assert [path.read_bytes() for path in stores] == before

    daemon("fetch", finished.name, "--out", kept / "all", status=ROWS_FAILED)
    check_results(sheaf.export(kept / "all"), results_of(kept))
    daemon("fetch", half_done.name, "--out", kept / "half", status=None)
    check_results(sheaf.export(kept / "half", "--partial"), first_half(kept))
