"""Damage to a job's files is found, and running the job again heals it. The reference is the job as
it was before. scripts/test-damage tries many more injuries."""

import json
import runpy
import shutil
import struct
import subprocess
import sys

import pytest
from files import FIXTURES, ROOT, write_rows
from processes import digest_of
from stores import CHECKSUM_BYTES, CHECKSUM_TAG, cut, flip_bit, opened, xxh3_64

ROWS = [{"id": f"row-{number}", "prompt": f"Story number {number}"} for number in range(12)]
ROWS[3] |= {"settings": {"num_beams": 2, "n": 2, "regex": "Zebra[ab]"}}
ROWS[5] = {"custom_id": "request", "url": "/v1/completions", "body": {"prompt": "Hi", "echo": True}}
ROWS[7] = {"prompt": 7}
RESULTS = len(ROWS) + 1


class Job:
    def __init__(self, sheaf, model, work):
        self.sheaf = sheaf
        self.prompts = write_rows(work / "rows.jsonl", ROWS)
        self.flags = ["--model", model, "--prompts", self.prompts, "--max-tokens", 8]
        self.folder = work / "job"
        self.store, self.results = self.folder / "job.db", self.folder / "results.pb"
        self.digest = digest_of(self.run())
        self.export = sheaf.export(self.folder, "--provenance")

    def run(self, *flags, status=3):
        return self.sheaf("run", *self.flags, "--out", self.folder, *flags, status=status).stderr

    def heal(self, kept):
        """Runs it again, and checks that so many results were not computed again."""
        said = self.run()
        assert f"rebuilt with {kept} of its {RESULTS} results" in said
        assert digest_of(said) == self.digest
        assert (self.folder / "job.db.damaged").exists()
        self.sheaf("verify", self.folder, "--threads", 1)


@pytest.fixture
def job(sheaf, tiny_model, tmp_path):
    return Job(sheaf, tiny_model, tmp_path)


def test_a_store_that_was_cut_is_rebuilt_from_results_pb(sheaf, job):
    cut(job.store, 100)
    job.prompts.unlink()
    done = sheaf("run", "--out", f"{job.folder.parent}/./job", status=3)
    assert "nothing is left to compute" in done.stderr
    for path in job.folder, job.results:
        assert sheaf.export(path, "--provenance") == job.export


def test_a_result_with_a_flipped_bit_is_computed_again(sheaf, job):
    job.results.unlink()
    with opened(job.folder) as database:
        (record,) = database.execute("SELECT record FROM results WHERE row = 3").fetchone()
    flip_bit(job.store, record[record.index(b"Zebra") :])

    for command in "export", "report", "verify":
        assert "job.db is damaged" in sheaf(command, job.folder, status=1).stderr
    job.heal(kept=RESULTS - 2)


def test_a_damaged_row_is_read_again(sheaf, job):
    job.results.unlink()
    flip_bit(job.store, b"Story number 11")
    before = job.store.read_bytes()

    write_rows(job.prompts, [*ROWS[:-1], {"id": "row-11", "prompt": "Another"}])
    assert "the prompts differ" in job.run(status=1)
    assert job.store.read_bytes() == before

    write_rows(job.prompts, ROWS)
    job.heal(kept=RESULTS)


@pytest.mark.parametrize("size", [0, 4096])
def test_a_store_with_nothing_left(sheaf, job, size):
    job.results.unlink()
    job.store.write_bytes(job.store.read_bytes()[:size])
    job.store.chmod(0o600)
    assert "job.db is damaged" in sheaf("export", job.folder, status=1).stderr
    job.heal(kept=1)
    assert job.store.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("injury", ["empty", "cut", "flip"])
def test_a_damaged_results_pb_fails_verify_and_is_written_again(sheaf, job, injury):
    sound = job.results.read_bytes()
    if injury == "flip":
        flip_bit(job.results, b"Zebra")
    else:
        cut(job.results, len(sound) if injury == "empty" else 1)

    assert "results.pb is damaged" in sheaf("verify", job.folder, status=1).stderr
    assert "results.pb is damaged" in sheaf("export", job.results, status=1).stderr
    assert "kept as results.pb.damaged" in job.run()
    assert job.results.read_bytes() == sound


def test_results_pb_stands_alone(sheaf, job, tmp_path):
    alone = tmp_path / "alone"
    alone.mkdir()
    shutil.copy(job.results, alone)

    for name in "jsonl", "csv", "openai", "continuations", "pb":
        expected = sheaf.export_bytes(job.folder, "--format", name)
        assert sheaf.export_bytes(alone, "--format", name) == expected
    assert sheaf("report", job.results).stdout == sheaf("report", job.folder).stdout
    assert f"verified: {RESULTS - 1} of" in sheaf("verify", alone, "--threads", 1).stderr
    assert digest_of(sheaf("run", "--out", alone, status=3).stderr) == job.digest


def test_checksums_follow_their_definition(job, read_results):
    header, results = read_results(job.results)
    data = job.results.read_bytes()
    for message in header, *results:
        record = message.SerializeToString()
        assert record in data
        checksum = struct.pack("<Q", xxh3_64(record[:-CHECKSUM_BYTES]))
        assert record.endswith(CHECKSUM_TAG + checksum)


def test_a_job_that_grows_keeps_its_results_pb_until_the_next_is_whole(sheaf, job):
    sound = job.results.read_bytes()
    job.run("--n", 2, "--memory", 1, status=1)
    assert not job.results.exists()
    assert (job.folder / "results.pb.earlier").read_bytes() == sound

    cut(job.store, job.store.stat().st_size)
    assert "rebuilt with 14 of its 24 results" in job.run()
    assert not (job.folder / "results.pb.earlier").exists()


def test_a_lone_results_pb_with_a_wrong_length_keeps_the_other_results(job, read_results):
    _, results = read_results(job.results)
    data = bytearray(job.results.read_bytes())
    data[data.index(results[0].SerializeToString()) - 1] ^= 1
    shutil.rmtree(job.folder)
    job.folder.mkdir()
    job.results.write_bytes(data)

    said = job.run()
    assert f"rebuilt with {RESULTS - 1} of its" in said and digest_of(said) == job.digest


def test_files_of_others_are_refused_and_kept(sheaf, job, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "job.header").write_text("notes")
    assert "holds a job.header" in sheaf("run", *job.flags, "--out", other, status=2).stderr
    (other / "job.header").unlink()

    sheaf("run", *job.flags, "--seed", 1, "--temperature", 1, "--out", other, status=3)
    shutil.copy(other / "results.pb", job.results)
    assert "of another job" in job.run(status=2)

    for path in other.iterdir():
        if path.name != "results.pb":
            path.unlink()
    with opened(other) as database:
        database.execute("CREATE TABLE notes (text)")
    assert "not a Sheaf job" in sheaf("run", "--out", other, status=2).stderr
    assert not list(tmp_path.glob("*/*.damaged"))


@pytest.mark.parametrize("lost_bytes", [0, 100])
def test_an_older_store_that_was_put_back_gains_what_results_pb_has(job, lost_bytes):
    older = job.store.read_bytes()
    grown = job.run("--n", 2)
    job.store.write_bytes(older[: len(older) - lost_bytes])
    healed = job.run()
    assert "nothing is left" in healed and digest_of(healed) == digest_of(grown)


def test_a_folder_of_version_1(sheaf, tmp_path):
    formats = FIXTURES / "formats"
    env = runpy.run_path(ROOT / "scripts" / "fixtures" / "formats.py")["make_cache"](
        tmp_path / "hub"
    )
    folder = shutil.copytree(formats / "v1" / "finished", tmp_path / "finished")
    digest = json.loads((folder / "status.json").read_text())["digest"]
    expected = sheaf.export(folder)

    assert sheaf.export(folder / "results.pb") == expected
    assert "version 1" in sheaf("verify", folder / "results.pb", status=2).stderr
    flipped = shutil.copy(folder / "results.pb", tmp_path / "flipped.pb")
    flip_bit(flipped, b"not at all")
    sheaf("export", flipped, status=1)

    flip_bit(folder / "job.db", b"not at all")
    assert "damaged" in sheaf("export", folder, status=1).stderr
    done = sheaf("run", formats / "job.cfg", "--out", folder, env=env, status=3)
    assert "nothing is left" in done.stderr and digest_of(done.stderr) == digest
    assert sheaf.export(folder) == expected

    (folder / "job.db").unlink()
    done = sheaf("run", formats / "job.cfg", "--out", folder, env=env, status=3)
    assert "nothing is left" in done.stderr and digest_of(done.stderr) == digest


def test_a_daemon_and_a_fetch_heal_from_each_other(cluster, job, tmp_path):
    daemon = cluster.serve()
    daemon.worker()
    job_id = daemon.submit(*job.flags)
    daemon.wait(job_id)
    fetched = tmp_path / "fetched"
    daemon("fetch", job_id, "--out", fetched, status=3)
    (fetched / "results.pb").unlink()
    flip_bit(fetched / "job.db", b"Story number 11")
    assert digest_of(daemon("fetch", job_id, "--out", fetched, status=3).stderr) == job.digest

    (daemon.state / "jobs" / job_id / "job.db").unlink()
    assert "is healing it" in daemon("fetch", job_id, "--out", tmp_path / "b", status=1).stderr
    assert daemon.wait(job_id)["digest"] == job.digest


def test_a_daemon_heals_a_complete_job_that_a_fetch_finds_damaged(cluster, job, tmp_path):
    daemon = cluster.serve()
    daemon.worker()
    job_id = daemon.submit(*job.flags)
    daemon.wait(job_id)
    folder = daemon.state / "jobs" / job_id
    for name in "job.db", "results.pb":
        flip_bit(folder / name, b"Zebra")
    with opened(folder) as database:
        database.execute("UPDATE results SET hash = zeroblob(16) WHERE row = 0")

    fetch = ["fetch", job_id, "--out", tmp_path / "fetched"]
    assert "is healing it" in daemon(*fetch, status=1).stderr
    assert daemon.wait(job_id)["digest"] == job.digest
    assert digest_of(daemon(*fetch, status=3).stderr) == job.digest


def test_submitting_again_gives_a_daemon_the_rows_that_it_lost(cluster, job):
    daemon = cluster.serve()
    job_id = daemon.submit(*job.flags)
    daemon.kill()
    (daemon.state / "jobs" / job_id / "job.db").write_text("not a database" * 100)
    daemon.start()
    assert "submit the job again" in daemon.wait(job_id, "failed")["cause"]

    daemon.worker()
    assert daemon.submit(*job.flags) == job_id
    assert daemon.wait(job_id)["digest"] == job.digest


def test_random_injuries(sheaf, monkeypatch):
    monkeypatch.setenv("SHEAF", str(sheaf.path))
    subprocess.run([sys.executable, ROOT / "scripts" / "test-damage", "--count", "12"], check=True)
