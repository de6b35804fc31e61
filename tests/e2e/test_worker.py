"""sheaf worker, and the workers of sheaf run: joining, crashing, freezing and draining."""

import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest
from cluster import wait_for
from files import write_rows
from processes import (
    await_line,
    children_of,
    cpu_seconds,
    digest_of,
    finish,
    hold_midway,
    running,
    stat_of,
)

ITEMS = 120
SLOWLY = ["--max-batch", 1, "--threads", 1]
# The threads that OpenBLAS starts with spin for a while, which would count as work.
NO_IDLE_THREADS = {"OPENBLAS_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def job(tiny_model):
    return ["run", "--model", tiny_model, "--prompt", "Once", "--n", ITEMS, "--max-tokens", 60]


@pytest.fixture(scope="module")
def clean_digest(sheaf, job):
    return digest_of(sheaf(*job, "--threads", 1).stderr)


@pytest.fixture
def endpoint():
    """A port that stays bound, so that no other test is given it. Sheaf may still listen there."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
def worker_command(sheaf, tiny_model, endpoint):
    return sheaf.command("worker", "--connect", endpoint, "--model-root", tiny_model, *SLOWLY)


@pytest.fixture
def listening(sheaf, job, endpoint, tmp_path):
    """A run with no worker of its own."""
    return sheaf.command(*job, "--workers", 0, "--listen", endpoint, "--out", tmp_path / "out")


def workers_in(sheaf, out):
    return {result["provenance"]["worker"] for result in sheaf.export(out, "--provenance")}


def test_a_worker_that_came_first_does_the_job_and_is_told_when_it_is_over(
    worker_command, listening, clean_digest
):
    with running(worker_command) as worker:
        await_line(worker, "waiting")
        with running(listening) as run:
            assert digest_of(finish(run)) == clean_digest
        finish(worker)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["--sweep", "temperature=0.5"], ["--sweep", "temperature=0.5,0.9"]),
        (["--num-beams", 3], ["--num-beams", 3, "--n", 2]),
    ],
)
def test_a_worker_that_outlives_a_run_follows_the_jobs_growth(
    sheaf, tiny_model, endpoint, worker_command, tmp_path, before, after
):
    prompts = write_rows(tmp_path / "rows.jsonl", [{"prompt": f"Row {i}"} for i in range(ITEMS)])
    job = ["run", "--model", tiny_model, "--prompts", prompts, "--max-tokens", 30]
    listen = ["--workers", 0, "--listen", endpoint, "--out", tmp_path / "out"]

    with running(worker_command) as worker:
        with running(sheaf.command(*job, *before, *listen)) as run:
            (child,) = wait_for(lambda: children_of(worker.pid))
            hold_midway(sheaf, tmp_path / "out", ITEMS, [child])
            run.kill()
        os.kill(child, signal.SIGCONT)
        grown = sheaf(*job, *after, *listen)
    assert digest_of(grown.stderr) == digest_of(sheaf(*job, *after).stderr)


def test_several_workers_divide_the_cores_and_drain_with_no_coordinator(sheaf, endpoint):
    cores = set(sorted(os.sched_getaffinity(0))[:2])
    command = sheaf.command("worker", "--connect", endpoint, "--workers", 2)
    with running(command, preexec_fn=lambda: os.sched_setaffinity(0, cores)) as worker:

        def count_with_one_thread():
            lines = [Path(f"/proc/{pid}/cmdline").read_text() for pid in children_of(worker.pid)]
            return sum("--threads=1\0" in line for line in lines)

        wait_for(lambda: count_with_one_thread() == 2)
        worker.terminate()
        finish(worker)


def test_a_keyed_worker_joins_the_runs_own(
    sheaf, job, endpoint, worker_command, clean_digest, tmp_path
):
    keys, out = tmp_path / "keys", tmp_path / "out"
    sheaf("keygen", keys)
    flags = ["--listen", endpoint, "--keys", keys / "server", "--lease-seconds", 5, "--out", out]

    with running(sheaf.command(*job, *SLOWLY, *flags)) as run:
        hold_midway(sheaf, out, ITEMS, wait_for(lambda: children_of(run.pid)))
        with running([*worker_command, "--keys", keys / "worker"]) as worker:
            (child,) = wait_for(lambda: children_of(worker.pid))
            assert digest_of(finish(run)) == clean_digest
            finish(worker)
    assert f"{socket.gethostname()}:{child}" in workers_in(sheaf, out)


def test_a_wrong_key_is_named(sheaf, worker_command, listening, tmp_path):
    sheaf("keygen", tmp_path / "ours")
    sheaf("keygen", tmp_path / "theirs")
    with (
        running([*listening, "--keys", tmp_path / "ours" / "server"]),
        running([*worker_command, "--keys", tmp_path / "theirs" / "worker"]) as worker,
    ):
        assert "key" in finish(worker, status=2)


def test_a_killed_child_is_replaced(sheaf, worker_command, listening, clean_digest, tmp_path):
    with running(listening) as run, running(worker_command) as worker:
        (child,) = wait_for(lambda: children_of(worker.pid))
        hold_midway(sheaf, tmp_path / "out", ITEMS, [child])
        os.kill(child, signal.SIGKILL)

        assert digest_of(finish(run)) == clean_digest
        assert f":{child} was killed by signal 9" in finish(worker)


def test_a_joiner_that_refuses_does_not_end_a_run_with_a_worker_of_its_own(
    sheaf, job, endpoint, clean_digest, tmp_path
):
    with running(sheaf.command(*job, *SLOWLY, "--listen", endpoint, "--out", tmp_path)) as run:
        (child,) = wait_for(lambda: children_of(run.pid))
        hold_midway(sheaf, tmp_path, ITEMS, [child])
        with running(sheaf.command("worker", "--connect", endpoint)):
            await_line(run, "--model-root")
            os.kill(child, signal.SIGKILL)
            assert digest_of(finish(run)) == clean_digest


def test_sigterm_drains_and_another_worker_goes_on(
    sheaf, worker_command, listening, clean_digest, tmp_path
):
    # With a lease this long, the job ends only if the first worker hands its items back.
    with running([*listening, "--lease-seconds", "3600"]) as run:
        with running(worker_command) as first:
            (child,) = wait_for(lambda: children_of(first.pid))
            hold_midway(sheaf, tmp_path / "out", ITEMS, [child])
            first.terminate()
            os.kill(child, signal.SIGCONT)
            finish(first)

        with running(worker_command):
            assert digest_of(finish(run)) == clean_digest
    assert len(workers_in(sheaf, tmp_path / "out")) == 2


def test_a_second_signal_stops_at_once(sheaf, worker_command, listening, tmp_path):
    with running(listening), running(worker_command) as worker:
        (child,) = wait_for(lambda: children_of(worker.pid))
        hold_midway(sheaf, tmp_path / "out", ITEMS, [child])

        worker.terminate()
        await_line(worker, "draining")
        worker.terminate()
        finish(worker, status=128 + signal.SIGTERM)
    assert not stat_of(child)


def test_a_model_outside_the_roots_is_refused(sheaf, endpoint, listening):
    command = sheaf.command("worker", "--connect", endpoint)
    with running(listening) as run, running(command) as worker:
        await_line(run, "--model-root")
        await_line(worker, "--model-root")


def test_a_frozen_worker_of_the_run_is_replaced(sheaf, job, clean_digest, tmp_path):
    with running(sheaf.command(*job, *SLOWLY, "--lease-seconds", 2, "--out", tmp_path)) as run:
        (frozen,) = wait_for(lambda: children_of(run.pid))
        os.kill(frozen, signal.SIGSTOP)
        stderr = finish(run)

    assert f":{frozen} was killed" in stderr
    assert digest_of(stderr) == clean_digest


def test_a_poison_item_fails_alone(sheaf, tiny_model, endpoint, worker_command, tmp_path):
    """The test kills any worker that has used more CPU time than all the good rows need."""
    search = {"penalty_alpha": 0.6, "top_k": 64, "ignore_eos": True}
    rows = [{"prompt": f"Row {i}", "settings": {"max_tokens": 2}} for i in range(6)]
    rows[3]["settings"] = search | {"max_tokens": 240}
    prompts = tmp_path / "prompts.jsonl"
    write_rows(prompts, rows)
    job = ["run", "--model", tiny_model, "--prompts", prompts]

    good = ["--limit", 3, "--threads", 1, "--isa", "portable", "--out", tmp_path / "good"]
    before = sum(os.times()[2:4])
    sheaf(*job, *good, env=NO_IDLE_THREADS)
    allowance = 0.05 + 2 * (sum(os.times()[2:4]) - before)

    flags = ["--workers", 0, "--listen", endpoint, "--out", tmp_path / "out"]
    with (
        running(sheaf.command(*job, *flags)) as run,
        running([*worker_command, "--isa", "portable"], env=os.environ | NO_IDLE_THREADS) as worker,
    ):

        def kill_the_busy():
            for child in children_of(worker.pid):
                if cpu_seconds(child) > allowance:
                    with suppress(ProcessLookupError):
                        os.kill(child, signal.SIGKILL)
            return run.poll() is not None

        wait_for(kill_the_busy, 0.01)
        finish(run, status=3)

    results = sheaf.export(tmp_path / "out")
    codes = [result["error"] and result["error"]["code"] for result in results]
    assert codes == [None, None, None, "worker_crash", None, None]
    assert results[:3] == sheaf.export(tmp_path / "good")
