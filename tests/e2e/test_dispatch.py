"""Priorities, fair sharing, and a daemon whose disk is stalled or full."""

import os
import resource

import pytest
from cluster import wait_for

MOST_BYTES = resource.getrlimit(resource.RLIMIT_FSIZE)[1]


@pytest.fixture
def job(tiny_model):
    def flags(prompt, samples):
        return ["--model", tiny_model, "--prompt", prompt, "--n", samples, "--max-tokens", 16]

    return flags


def done(daemon, job_id):
    return daemon.status(job_id)["done"]


def test_a_higher_priority_takes_the_worker_and_gives_it_back(cluster, job):
    daemon = cluster.serve("--slice-seconds", 3600)
    daemon.worker()
    low = daemon.submit(*job("low", 100_000))
    wait_for(lambda: done(daemon, low))

    lowest = daemon.submit(*job("lowest", 10), "--priority=-1")
    high = daemon.submit(*job("high", 100), "--priority", 1)
    assert daemon.wait(high)["done"] == 100

    before = done(daemon, low)
    wait_for(lambda: done(daemon, low) > before)
    assert (daemon.status(lowest)["state"], done(daemon, lowest)) == ("waiting", 0)


def test_equal_jobs_take_turns_on_one_worker(cluster, job):
    daemon = cluster.serve("--slice-seconds", 1)
    jobs = [daemon.submit(*job(prompt, 100_000)) for prompt in ("first", "second")]
    daemon.worker()

    wait_for(lambda: done(daemon, jobs[1]))
    first_turn = done(daemon, jobs[0])
    assert 0 < first_turn < 100_000
    wait_for(lambda: done(daemon, jobs[0]) > first_turn)


def test_equal_jobs_split_two_workers(cluster, job):
    daemon = cluster.serve("--slice-seconds", 3600)
    first = daemon.submit(*job("first", 100_000))
    for _ in range(2):
        daemon.worker()
    wait_for(lambda: [worker["job"] for worker in daemon.status()["workers"]] == [first, first])

    second = daemon.submit(*job("second", 100_000))
    wait_for(lambda: done(daemon, second))
    assert {worker["job"] for worker in daemon.status()["workers"]} == {first, second}


def test_a_full_disk_pauses_a_job_until_there_is_room(cluster, sheaf, job, tmp_path):
    flags = [*job("The fox", 300), "--logprobs", 5]
    daemon = cluster.serve()
    job_id = daemon.submit(*flags)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (64 << 10, MOST_BYTES))
    daemon.worker()

    assert "job.db" in str(daemon.wait(job_id, "paused"))
    wait_for(lambda: "is paused" in str(daemon.status()["workers"]))

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (MOST_BYTES, MOST_BYTES))
    assert daemon.wait(job_id)["digest"] in sheaf("run", *flags, "--out", tmp_path / "out").stderr


def test_a_stalled_disk_stops_neither_status_nor_heartbeats(cluster, sheaf, job, tmp_path):
    stall = tmp_path / "stall"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_PRELOAD", str(sheaf.path.parent / "tests" / "libstall_disk.so"))
        patch.setenv("STALL_DISK", str(stall))
        patch.setenv("ASAN_OPTIONS", os.getenv("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")
        daemon = cluster.serve()
    job_id = daemon.submit(*job("The fox", 100_000))

    stall.touch()
    daemon.worker()
    wait_for(lambda: "waits for the coordinator's disk" in str(daemon.status()["workers"]))
    daemon.worker()
    daemon.await_workers(2)
    assert done(daemon, job_id) == 0

    stall.unlink()
    wait_for(lambda: done(daemon, job_id))
