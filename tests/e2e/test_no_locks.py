"""Jobs on a file system whose locks all fail, which tests/tools/no_locks.c imitates."""

import errno
import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from cluster import PATIENCE_SECONDS, wait_for
from processes import digest_of, stored


@pytest.fixture(scope="module")
def job(tiny_model):
    return ["--model", tiny_model, "--prompt", "Once", "--max-tokens", 4, "--n", 20]


@pytest.fixture(scope="module")
def clean(sheaf, job, tmp_path_factory):
    """The job's digest and results where locks work."""
    out = tmp_path_factory.mktemp("clean")
    return digest_of(sheaf("run", *job, "--out", out).stderr), sheaf.export(out)


@pytest.fixture(autouse=True)
def without_locks(sheaf, clean, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(sheaf.path.parent / "tests" / "libno_locks.so"))
    monkeypatch.setenv("ASAN_OPTIONS", os.getenv("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def leftovers_in(folder):
    return {name for name in names_in(folder) if name.startswith(("sheaf.", "job.db-journal"))}


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_job_runs_to_the_same_results(sheaf, job, clean, tmp_path, monkeypatch, number):
    monkeypatch.setenv("NO_LOCKS", str(number))
    run = sheaf("run", *job, "--out", tmp_path)
    assert (digest_of(run.stderr), sheaf.export(tmp_path)) == clean
    assert not leftovers_in(tmp_path)


def test_a_damaged_job_heals(sheaf, job, clean, tmp_path):
    sheaf("run", *job, "--out", tmp_path)
    (tmp_path / "results.pb").unlink()
    os.truncate(tmp_path / "job.db", 10_000)
    (tmp_path / "job.db-journal").write_text("no journal at all")
    assert digest_of(sheaf("run", *job, "--out", tmp_path).stderr) == clean[0]


def test_the_daemon_serves_a_job(sheaf, cluster, job, clean, tmp_path):
    daemon = cluster.serve()
    daemon.worker()
    daemon.submit(*job, "--wait", "--out", tmp_path / "fetched")
    assert sheaf.export(tmp_path / "fetched") == clean[1]
    assert "in use" in sheaf("serve", "--state", daemon.state, "--listen", 0, status=2).stderr


def test_one_of_several_runs_takes_the_folder(cluster, job, tmp_path):
    command = ["run", *job, "--workers", 0, "--listen", 0, "--out", tmp_path]

    # The second round finds the signature of the first round's winner, which was killed.
    for _ in range(2):
        runs = [cluster.spawn(*command) for _ in range(3)]
        for run in runs:
            run.await_log("listening on|in use by another")
        (winner,) = [run for run in runs if "listening on" in run.log()]
        assert [run.wait(PATIENCE_SECONDS) for run in runs if run is not winner] == [2, 2]
        winner.end(signal.SIGKILL)


def begin_commit(folder):
    """Leaves job.db and its journal as they are halfway through a commit that deletes all."""
    copy = folder.with_name("copy.db")
    copy.write_bytes((folder / "job.db").read_bytes())
    with closing(sqlite3.connect(copy)) as database:
        # With so small a cache, changes reach the file before the transaction ends.
        database.executescript(
            "PRAGMA cache_size = 1; BEGIN; DELETE FROM results; DELETE FROM rows;"
            "CREATE TABLE filler AS SELECT zeroblob(1000000);"
        )
        journal = copy.with_name("copy.db-journal").read_bytes()
        (folder / "job.db-journal").write_bytes(journal)
        (folder / "job.db").write_bytes(copy.read_bytes())
    assert journal[0] != 0


def test_a_reader_undoes_only_a_dead_owners_commit(sheaf, cluster, job, clean, tmp_path):
    out = tmp_path / "out"
    sheaf("run", *job, "--out", out)
    owner = cluster.spawn("run", *job, "--n", 21, "--workers", 0, "--listen", 0, "--out", out)
    owner.await_log("listening on")

    # It has been frozen in a commit for so long that its file shows no sign of life.
    owner.send_signal(signal.SIGSTOP)
    begin_commit(out)
    os.utime(out / "sheaf.owner", (0, 0))

    export = cluster.spawn("export", out)
    with pytest.raises(subprocess.TimeoutExpired):
        export.wait(1)
    assert sheaf.status(out)["state"] == "running"
    assert "job.db-journal" in names_in(out)

    export.end()
    owner.end(signal.SIGKILL)
    assert sheaf("export", out, status=3).stdout.count("\n") == len(clean[1])
    assert not {"job.db-journal", "sheaf.owner"} & names_in(out)


def test_exports_of_a_running_job_hold_what_it_has_stored(sheaf, cluster, job, tmp_path):
    run = cluster.spawn("run", *job, "--n", 1_000_000, "--threads", 1, "--out", tmp_path)
    wait_for(lambda: stored(sheaf, tmp_path))

    # A reader that was killed holds commits up only for a while.
    (tmp_path / "sheaf.reader-killed").touch()
    exports = []
    while len({len(lines) for lines in exports}) < 3:
        assert run.poll() is None, run.log()
        exports.append(sheaf("export", tmp_path, status=3).stdout.splitlines())
    assert run.end(signal.SIGUSR1) == 75

    final = set(sheaf("export", tmp_path, status=3).stdout.splitlines())
    assert all(final.issuperset(lines) for lines in exports)
    assert not leftovers_in(tmp_path)
