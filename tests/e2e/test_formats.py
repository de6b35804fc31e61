"""What earlier releases wrote still opens, and what a later one writes is refused by name."""

import json
import re
import shutil
import subprocess

import old_job
import pytest
from files import ROOT
from google.protobuf import descriptor_pb2
from http_api import Api
from kept_formats import FORMATS, JOB, check_results, contents, digest_in, results_of
from processes import digest_of
from stores import opened, with_new_checksum

pytestmark = [pytest.mark.release, pytest.mark.usefixtures("fixture_hub")]

RELEASES = sorted(path.name for path in FORMATS.glob("v[0-9]*"))

# A regression guard, not a reference: these are Sheaf's own digests of JOB, under numerics version
# 1. Other tests show that the results are right. If one changes, either arithmetic changed by
# accident, or the numerics version must rise with it.
PINNED_DIGESTS = {
    "tiny-gpt2": "7274866080a856b8e7ee28fcb03f2a4a",
    "tiny-llama": "a22e8b4bca2fdd17610805bcd6bf0ef8",
    "tiny-llama-biased": "550bda6fb949d4a79d5ef9a7a6f75226",
    "tiny-mistral": "ec59685ee4d6214925555526c36a5d1e",
    "tiny-qwen2": "cd84c46938f2cb53e66d943e8fc01c67",
    "tiny-qwen3": "bfd06884295918447e580431e6f7174d",
    "tiny-gemma3": "8fa51ccd73fbbd716d52b5d546b27e86",
}
VERSION_1_DEFAULTS = ["--temperature", 1, "--mirostat-surprise", "after"]


@pytest.fixture(params=RELEASES)
def kept(request, tmp_path):
    """A copy of what one release wrote."""
    return shutil.copytree(FORMATS / request.param, tmp_path / request.param)


@pytest.mark.parametrize("model", PINNED_DIGESTS)
def test_arithmetic_has_not_changed(sheaf, model):
    job = [JOB, "--model", f"fixtures/{model}", *VERSION_1_DEFAULTS]
    done = sheaf("run", *job, "--threads", 1, status=3)
    assert "12 failed" in done.stderr, "only the broken row fails"
    assert digest_of(done.stderr) == PINNED_DIGESTS[model]


def test_a_finished_job_opens(sheaf, kept, read_results):
    folder, expected, digest = kept / "finished", results_of(kept), digest_in(kept)
    header, results = read_results(folder / "results.pb")
    assert (f"v{header.format_version}", header.totals.digest) == (kept.name, digest)
    assert [list(result.token_ids) for result in results] == [r["token_ids"] for r in expected]

    check_results(sheaf.export(folder), expected)
    assert sheaf.status(folder)["digest"] == digest
    assert "nucleus" in sheaf("report", folder).stdout
    sheaf("verify", folder, "--threads", 1)
    assert "nothing is left" in sheaf("run", JOB, "--out", folder, status=3).stderr


@pytest.mark.parametrize("job", [[JOB], []], ids=["same command", "folder alone"])
def test_a_half_done_job_resumes(sheaf, kept, job):
    folder, expected, digest = kept / "half-done", results_of(kept), digest_in(kept)
    before = sheaf.export(folder, "--provenance", "--partial")
    check_results(before, [result for result in expected if result["index"] < 3])

    done = sheaf("run", *job, "--out", folder, "--threads", 1, status=3)
    assert digest_of(done.stderr) == digest
    after = sheaf.export(folder, "--provenance")
    check_results(after, expected)
    assert after[: len(before)] == before


@pytest.mark.parametrize("name", old_job.JOBS)
@pytest.mark.parametrize("is_repeated", [True, False], ids=["same command", "folder alone"])
def test_a_job_of_version_1_keeps_its_meaning(sheaf, tmp_path, name, is_repeated):
    work = shutil.copytree(old_job.KEPT, tmp_path / "work")
    job = old_job.JOBS[name] if is_repeated else []
    done = sheaf("run", *job, "--out", name, cwd=work, env=old_job.prepare(work))
    assert digest_of(done.stderr) == json.loads((work / "digests.json").read_text())[name]


def test_a_state_folder_is_served(sheaf, cluster, kept):
    daemon = cluster.serve(state=kept / "state")
    jobs = daemon.status()["jobs"]
    summary = [(job["tag"], job["state"], job["priority"]) for job in jobs]
    assert summary == [("cancelled", "cancelled", 2), ("complete", "complete", 0)]

    daemon.worker()
    daemon("resume", jobs[0]["id"])
    for job in jobs:
        assert daemon.wait(job["id"])["digest"] == digest_in(kept)
        daemon("fetch", job["id"], "--out", kept / job["tag"], status=3)
        check_results(sheaf.export(kept / job["tag"]), results_of(kept))


def test_a_teams_state_folder_is_served(cluster):
    kept = FORMATS / "team-2"
    assert (kept / "state" / "sheaf.state").read_text() == "2\n"
    api = Api(cluster, state=shutil.copytree(kept / "state", cluster.folder / "kept"))

    tagged, batched = api.status()["jobs"]
    assert tagged["worker_tags"] == ["large"]
    assert (batched["owner"], batched["state"]) == ("ada", "complete")

    ada = api.client("ada")
    (batch,) = ada.batches.list()
    assert ada.files.content(batch.output_file_id).content == (kept / "output.jsonl").read_bytes()
    assert not api.client("bob").files.list().data


def test_a_job_with_variants_and_a_plugin_opens_without_its_file(sheaf, tmp_path, read_results):
    kept = shutil.copytree(FORMATS / "variants-3", tmp_path / "kept")
    folder = kept / "finished"
    header, _ = read_results(folder / "results.pb")
    assert (header.format_version, header.seal.plugin.name) == (3, "recency.so")

    results = sheaf.export(folder)
    check_results(results, results_of(kept))
    assert [result["prompt"] for result in results[:4]] == ["river", "What is a river?"] * 2
    assert sheaf.status(folder)["digest"] == digest_in(kept)
    assert "tiny-llama" in sheaf("report", folder).stdout


def schema_entries(path):
    """Each field and each value of an enum, with what its encoding depends on."""
    files = descriptor_pb2.FileDescriptorSet.FromString(path.read_bytes()).file
    entries = set()
    for message in (message for file in files for message in file.message_type):
        for field in message.field:
            encoding = (field.number, field.label, field.type, field.type_name)
            entries.add((message.name, field.name, *encoding))
        for enum in message.enum_type:
            entries.update((message.name, value.name, value.number) for value in enum.value)
    return entries


def test_the_schemas_only_gain_fields(kept):
    output = f"--descriptor_set_out={kept / 'now'}"
    schemas = (ROOT / "proto").glob("*.proto")
    subprocess.run(["protoc", f"-I{ROOT / 'proto'}", output, *schemas], check=True)

    earlier = schema_entries(kept / "schemas.descriptor")
    assert earlier and earlier <= schema_entries(kept / "now")


def raise_store_version(database):
    database.execute("PRAGMA user_version = 99")


def raise_header_version(database):
    (record,) = database.execute("SELECT record FROM header").fetchone()
    assert record[0] == 1 << 3, "the version is the first field"
    changed = record[:1] + bytes([99]) + record[2:]
    if database.execute("PRAGMA user_version").fetchone() != (1,):
        changed = with_new_checksum(changed)
    database.execute("UPDATE header SET record = ?", (changed,))


def change_store(folder, change):
    """A later release would also write its own copy of the header, which this one cannot read."""
    with opened(folder) as database:
        change(database)
    (folder / "job.header").unlink(missing_ok=True)


def names_a_newer_format(text):
    return re.search(r"has format version 99, but Sheaf \S+ reads only up to \d+", text)


@pytest.mark.parametrize("change", [raise_store_version, raise_header_version])
def test_a_newer_job_is_refused_and_left_alone(sheaf, kept, change):
    folder = kept / "half-done"
    change_store(folder, change)
    before = contents(folder)

    commands = [["export"], ["status"], ["report"], ["verify"]]
    for command in [*commands, ["run", JOB, "--out"], ["check", JOB, "--out"]]:
        assert names_a_newer_format(sheaf(*command, folder, status=2).stderr), command
    assert contents(folder) == before


def test_a_newer_job_does_not_stop_the_daemon(cluster, kept):
    (results,) = kept.glob("state/jobs/*/results.pb")
    newer = results.parent
    change_store(newer, raise_store_version)

    jobs = cluster.serve(state=kept / "state").status()["jobs"]
    (failed,) = (job for job in jobs if job["state"] == "failed")
    assert failed["id"] == newer.name
    assert names_a_newer_format(str(failed["cause"]))


def test_a_newer_state_folder_is_refused_and_left_alone(sheaf, kept):
    state = kept / "state"
    (state / "sheaf.state").write_text("99\n")
    (state / "scratch").mkdir(exist_ok=True)
    (state / "scratch" / "unknown").write_text("of a later release")
    before = contents(state)

    done = sheaf("serve", "--state", state, "--listen", "tcp://127.0.0.1:0", status=2)
    assert names_a_newer_format(done.stderr)
    assert contents(state) == before
