"""A flag that would have no effect is refused."""

import pytest

JOINED = ["--workers", 0, "--listen", ":0"]


@pytest.fixture
def job(tiny_model):
    return ["--model", tiny_model, "--prompt", "Hello", "--max-tokens", 1]


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        ("run", ["--device", 0], "--device has no effect unless the job's backend is cuda"),
        ("check", ["--device", 0, "--backend", "openblas"], "--device has no effect"),
        ("explain", ["--device", 0], "--device has no effect"),
        ("run", ["--keys", "keys"], "--keys has no effect without --listen"),
        ("run", ["--group", "0"], "--group has no effect without --listen"),
        ("run", ["--insecure"], "--insecure has no effect without --listen"),
        ("run", ["--retry-failed"], "--retry-failed has no effect without --out"),
        ("run", [*JOINED, "--threads", 2], "--threads has no effect with --workers 0"),
        ("check", [*JOINED, "--memory", "1G"], "--memory has no effect with --workers 0"),
        ("run", ["--listen", ":0", "--listen", "[::1]:0"], "--listen takes one value"),
    ],
)
def test_a_command_that_takes_a_job_refuses_it(sheaf, job, command, flags, message):
    assert message in sheaf(command, *job, *flags, status=2).stderr


@pytest.mark.parametrize(
    ("command", "flag"),
    [("serve", "--listen"), ("serve", "--metrics"), ("serve", "--config"), ("worker", "--connect")],
)
def test_a_second_value_does_not_replace_the_first(sheaf, command, flag):
    said = sheaf(command, flag, ":0", flag, "[::1]:0", status=2).stderr
    assert f"{flag} takes one value" in said


def test_verify_takes_a_device_only_for_a_job_on_one(sheaf, job, tmp_path):
    sheaf("run", *job, "--out", tmp_path, "--insecure=false", env={"SHEAF_KEYS": "keys"})
    assert "--device has no effect" in sheaf("verify", tmp_path, "--device", 0, status=2).stderr
