"""Priorities, fair sharing, refusals, and a daemon whose disk is stalled or full."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
from cluster import wait_for

MOST_BYTES = resource.getrlimit(resource.RLIMIT_FSIZE)[1]


@pytest.fixture
def job(tiny_model):
    def flags(prompt, samples):
        return ["--model", tiny_model, "--prompt", prompt, "--n", samples, "--max-tokens", 16]

    return flags


def done(daemon, job_id):
    return daemon.poll(job_id)["done"]


def workers_of(daemon):
    return daemon.poll()["workers"]


def open_files(pid):
    return [os.path.realpath(path) for path in Path(f"/proc/{pid}/fd").iterdir()]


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


def test_a_new_priority_costs_a_job_none_of_its_work(cluster, job):
    daemon = cluster.serve("--slice-seconds", 3600)
    worker = daemon.worker()
    first = daemon.submit(*job("first", 100_000))
    wait_for(lambda: done(daemon, first))
    second = daemon.submit(*job("second", 10))

    worker.signal_all(signal.SIGSTOP)
    daemon("resume", first, "--priority=-1")
    assert daemon.status(first)["priority"] == -1
    assert workers_of(daemon)[0]["job"] == first
    worker.signal_all(signal.SIGCONT)
    assert daemon.wait(second)["done"] == 10


def test_equal_jobs_take_turns_on_one_worker(cluster, job):
    daemon = cluster.serve("--slice-seconds", 1)
    jobs = [daemon.submit(*job(prompt, 100_000)) for prompt in ("first", "second")]
    daemon.worker()

    wait_for(lambda: done(daemon, jobs[1]))
    first_turn = done(daemon, jobs[0])
    assert 0 < first_turn < 100_000
    wait_for(lambda: done(daemon, jobs[0]) > first_turn)


def test_a_worker_that_changes_models_midway_gives_each_job_its_own_results(
    cluster, sheaf, job, tiny_small_model
):
    low_flags = job("low", 600)
    high_flags = ["--model", tiny_small_model, *job("high", 20)[2:]]
    daemon = cluster.serve()
    low = daemon.submit(*low_flags)
    worker = daemon.worker()
    wait_for(lambda: any(each["items_held"] or each["results"] for each in workers_of(daemon)))

    worker.signal_all(signal.SIGSTOP)
    high = daemon.submit(*high_flags, "--priority", 1)
    worker.signal_all(signal.SIGCONT)
    for job_id, flags in (high, high_flags), (low, low_flags):
        assert daemon.wait(job_id)["digest"] in sheaf("run", *flags, "--threads", 1).stderr


def test_a_refused_job_is_served_once_its_model_appears(cluster, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    daemon = cluster.serve("--lease-seconds", 2, roots=[tmp_path])
    job_id = daemon.submit("--model", model, "--prompt", "Hello", "--max-tokens", 2)

    hidden = model.rename(tmp_path / "hidden")
    daemon.worker(roots=[tmp_path])
    assert str(model) in daemon.wait(job_id, "unservable")["cause"]
    hidden.rename(model)
    assert daemon.wait(job_id)["failed"] == 0


def test_many_refused_jobs_neither_stay_open_nor_block_another(cluster, job, tiny_model, tmp_path):
    model = shutil.copytree(tiny_model, tmp_path / "model")
    daemon = cluster.serve(roots=[tmp_path, tiny_model])
    for tag in range(70):
        daemon.submit("--model", model, "--prompt", "Hello", "--tag", tag)
    servable = daemon.submit(*job("Hello", 1))
    daemon.worker()

    daemon.wait(servable)
    states = [entry["state"] for entry in daemon.status()["jobs"]]
    assert 32 < states.count("unservable") <= 64
    assert sum(path.endswith("job.db") for path in open_files(daemon.process.pid)) <= 64


@pytest.mark.parametrize("is_busy", [False, True])
@pytest.mark.release_only
def test_a_large_item_finds_the_large_worker(cluster, sheaf, job, tiny_model, is_busy):
    large = ["--model", tiny_model, "--prompt", "Hello", "--max-tokens", 250, "--num-beams", 32]
    daemon = cluster.serve("--lease-seconds", 2, "--slice-seconds", 1)
    daemon.worker("--memory", "5M")
    daemon.await_workers(1)
    assert daemon.wait(daemon.submit(*large, "--tag", "alone"))["failed"] == 1

    daemon.worker("--memory", "200M")
    daemon.await_workers(2)
    if is_busy:
        other = daemon.submit(*job("other", 100_000))
        wait_for(lambda: daemon.poll(other)["workers"] == 2)
    assert daemon.wait(daemon.submit(*large))["digest"] in sheaf("run", *large).stderr


def test_equal_jobs_split_two_workers(cluster, job):
    daemon = cluster.serve("--slice-seconds", 3600)
    first = daemon.submit(*job("first", 100_000))
    for _ in range(2):
        daemon.worker()
    wait_for(lambda: [worker["job"] for worker in workers_of(daemon)] == [first, first])

    second = daemon.submit(*job("second", 100_000))
    wait_for(lambda: done(daemon, second))
    assert {worker["job"] for worker in workers_of(daemon)} == {first, second}


def test_a_full_disk_pauses_a_job_until_there_is_room(cluster, sheaf, job, tmp_path):
    flags = [*job("The fox", 300), "--logprobs", 5]
    daemon = cluster.serve()
    job_id = daemon.submit(*flags)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (64 << 10, MOST_BYTES))
    daemon.worker()

    assert "job.db" in str(daemon.wait(job_id, "paused"))
    wait_for(lambda: "is paused" in str(workers_of(daemon)))

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (MOST_BYTES, MOST_BYTES))
    assert daemon.wait(job_id)["digest"] in sheaf("run", *flags, "--out", tmp_path / "out").stderr


def test_a_paused_job_can_be_removed_when_there_is_no_room_to_cancel_it(cluster, job):
    daemon = cluster.serve()
    job_id = daemon.submit(*job("The fox", 300))
    daemon.wait(job_id, "waiting")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, MOST_BYTES))
    daemon.worker()
    daemon.wait(job_id, "paused")

    assert "can be removed" in daemon("cancel", job_id, status=1).stderr
    daemon("remove", job_id)
    assert list((daemon.state / "jobs").iterdir()) == []


def test_a_stalled_disk_stops_neither_status_nor_heartbeats(cluster, sheaf, job, tmp_path):
    stall = tmp_path / "stall"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_PRELOAD", str(sheaf.path.parent / "tests" / "libstall_disk.so"))
        patch.setenv("STALL_DISK", str(stall))
        patch.setenv("ASAN_OPTIONS", os.getenv("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")
        daemon = cluster.serve()
    job_id = daemon.submit(*job("The fox", 100_000))
    daemon.worker()

    # Opening the store flushes too, so the stall begins after that.
    daemon.wait(job_id, "running")
    stall.touch()
    wait_for(lambda: "waits for the coordinator's disk" in str(workers_of(daemon)))
    before = done(daemon, job_id)
    daemon.worker()
    daemon.await_workers(2)
    assert done(daemon, job_id) == before

    stall.unlink()
    wait_for(lambda: done(daemon, job_id) > before)
