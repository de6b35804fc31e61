"""Bad hosts, trying failed items again, and commands that meet a limit or a busy folder."""

import json
import os
import re
import resource
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from cluster import wait_for
from files import write_rows
from processes import await_line, children_of, digest_of, finish, running

ROWS = 96


@pytest.fixture
def job(tiny_model, tmp_path):
    rows = [{"prompt": f"Row {number}"} for number in range(ROWS)]
    prompts = write_rows(tmp_path / "rows.jsonl", rows)
    return ["--model", tiny_model, "--prompts", prompts, "--max-tokens", 100, "--ignore-eos"]


def kill_all(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def kill_workers_of(run):
    """LeakSanitizer makes a child too as the run exits, and would wait for it for ever."""
    for pid in children_of(run.pid):
        with suppress(OSError):
            if b"\0child\0" in Path(f"/proc/{pid}/cmdline").read_bytes():
                kill_all([pid])


def test_a_worker_that_always_crashes_is_set_aside_and_fails_no_row(sheaf, cluster, job):
    daemon = cluster.serve("--lease-seconds", 60)
    good = daemon.worker()
    daemon.await_workers(1)
    good.signal_all(signal.SIGSTOP)

    name = daemon.submit(*job)
    bad = daemon.worker("--isa", "portable")

    def kill_until_set_aside():
        for worker in daemon.status()["workers"]:
            pid = int(worker["name"].rsplit(":", 1)[1])
            if pid in bad.children() and worker["job"] == name:
                kill_all([pid])
            if "is set aside for" in (worker["idle_reason"] or ""):
                return True
        return False

    wait_for(kill_until_set_aside, 0.01)
    assert f"it keeps crashing on job {name}, and is set aside" in daemon.process.log()

    good.signal_all(signal.SIGCONT)
    status = daemon.wait(name)
    assert (status["failed"], status["digest"]) == (0, digest_of(sheaf("run", *job).stderr))


def test_a_run_whose_only_worker_always_crashes_stops_and_fails_no_row(sheaf, job, tmp_path):
    slowly = ["--num-beams", 64]  # so that no item ends between two kills, even on a busy machine
    with running(sheaf.command("run", *job, *slowly, "--out", tmp_path / "out")) as run:
        wait_for(lambda: kill_workers_of(run) or run.poll() is not None, 0.001)
        assert "workers keep crashing" in finish(run, status=1)
    assert sheaf.status(tmp_path / "out")["failed"] == 0


def least_memory_for_model(sheaf, job):
    """A `--memory` in which the model loads and the job's item does not fit."""
    low, high = 1, 64 << 20
    while True:
        memory = (low + high) // 2
        status = sheaf("run", *job, "--threads", 1, "--memory", memory, status=None).returncode
        if status == 3:
            return memory
        assert high - low > 1
        low, high = (low, memory) if status == 0 else (memory, high)


def test_resume_tries_a_complete_jobs_failures_again(sheaf, cluster, tiny_model, tmp_path):
    rows = [{"prompt": "a", "settings": {"max_tokens": count}} for count in (250, 1)]
    prompts = write_rows(tmp_path / "rows.jsonl", rows)
    job = ["--model", tiny_model, "--prompts", prompts, "--ignore-eos"]
    out = tmp_path / "out"

    daemon = cluster.serve("--lease-seconds", 2)
    small = daemon.worker("--memory", least_memory_for_model(sheaf, job))
    name = daemon.submit(*job)
    assert daemon.wait(name)["failed"] > 0
    daemon("fetch", name, "--out", out, status=None)
    assert sheaf.export(out)[0]["error"]["code"] == "out_of_memory"
    small.end()

    # The second time the job is being served, and waits for a worker.
    for _ in range(2):
        daemon("resume", name, "--retry-failed")
        assert daemon.wait(name, "waiting")["failed"] == 0

    daemon.worker()
    daemon.wait(name)
    daemon("fetch", name, "--out", out)
    sheaf("run", *job, "--out", tmp_path / "clean")
    assert sheaf.export(out) == sheaf.export(tmp_path / "clean")


def test_fetch_replaces_a_failure_with_another(sheaf, cluster, tiny_model, tmp_path):
    job = ["--model", tiny_model, "--prompt", "a", "--max-tokens", 250]
    daemon = cluster.serve("--lease-seconds", 2)
    small = daemon.worker("--memory", least_memory_for_model(sheaf, [*job, "--ignore-eos"]))
    name = daemon.submit(*job, "--regex", "(01){400}")

    def fetch_error():
        daemon.wait(name)
        daemon("fetch", name, "--out", tmp_path / "out", status=None)
        return sheaf.export(tmp_path / "out")[0]["error"]["code"]

    assert fetch_error() == "out_of_memory"
    small.end()

    daemon.worker()
    daemon("resume", name, "--retry-failed")
    assert fetch_error() == "incomplete"


def test_status_answers_while_the_prompts_are_read(sheaf, tiny_model, tmp_path):
    out = tmp_path / "out"
    os.mkfifo(tmp_path / "rows.jsonl")
    command = ["run", "--model", tiny_model, "--prompts", tmp_path / "rows.jsonl", "--out", out]

    with running(sheaf.command(*command)), (tmp_path / "rows.jsonl").open("w") as pipe:
        # More than the store keeps in memory, so that it locks its readers out.
        for number in range(48):
            pipe.write(json.dumps({"prompt": "a", "note": f"{number}" + "x" * (1 << 20)}) + "\n")

        assert sheaf.status(out)["state"] == "reading"
        assert re.fullmatch(r"state +reading\n", sheaf("status", out).stdout)
        with running(sheaf.command("export", out), stdout=subprocess.DEVNULL) as export:
            await_line(export, "waiting for")


@pytest.mark.release_only
@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_a_worker_sizes_its_cache_to_a_limit_on_mappings(sheaf, tiny_model, limit):
    if b"__asan_init" in sheaf.path.read_bytes():
        pytest.skip("AddressSanitizer maps terabytes")

    def restrict():
        resource.setrlimit(limit, (1 << 30, 1 << 30))

    model = tiny_model.with_name("tiny-llama")
    job = ["run", "--model", model, "--prompt", "Once", "--max-tokens", 8, "--threads", 2]
    limited = sheaf(*job, "--memory", "4G", preexec_fn=restrict)
    assert digest_of(limited.stderr) == digest_of(sheaf(*job).stderr)
