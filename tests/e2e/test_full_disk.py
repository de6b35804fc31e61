"""A full disk, played by a limit on the size of files, pauses a run and loses nothing."""

import resource
import signal
import subprocess
from contextlib import contextmanager

import pytest

PATIENCE_SECONDS = 60
# The job's rows fit in a file of this size, and its results do not.
ROOM_BYTES = 64 << 10
MOST_BYTES = resource.getrlimit(resource.RLIMIT_FSIZE)[1]


@pytest.fixture(scope="module")
def job(tiny_model):
    sampling = ["--n", 100, "--max-tokens", 16, "--ignore-eos", "--logprobs", 5]
    return ["run", "--model", tiny_model, "--prompt", "The fox", *sampling, "--threads", 1]


@pytest.fixture(scope="module")
def clean(sheaf, job, tmp_path_factory):
    out = tmp_path_factory.mktemp("clean") / "out"
    sheaf(*job, "--out", out)
    return sheaf.export(out)


@contextmanager
def paused_run(sheaf, job, out):
    with subprocess.Popen(
        sheaf.command(*job, "--out", out),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM_BYTES, MOST_BYTES)),
    ) as process:
        try:
            message = next(line for line in process.stderr if "paused" in line)
            assert "job.db" in message and "nothing is lost" in message
            yield process
        finally:
            process.kill()


def test_a_run_goes_on_by_itself_when_there_is_room(sheaf, job, clean, tmp_path):
    with paused_run(sheaf, job, tmp_path / "out") as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (MOST_BYTES, MOST_BYTES))
        assert process.wait(PATIENCE_SECONDS) == 0
        assert "no longer paused" in process.stderr.read()

    assert sheaf.export(tmp_path / "out") == clean
    assert (tmp_path / "out" / "results.pb").exists()


def test_a_paused_run_can_be_interrupted_and_resumed(sheaf, job, clean, tmp_path):
    with paused_run(sheaf, job, tmp_path / "out") as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_SECONDS) == 128 + signal.SIGINT

    sheaf(*job, "--out", tmp_path / "out")
    assert sheaf.export(tmp_path / "out") == clean
