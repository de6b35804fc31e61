"""Whole jobs give the same digest on an emulated Arm processor as here. scripts/test-arm runs this
file by name, with the Arm program in $SHEAF_ARM and the emulator's settings in the environment."""

import os
import subprocess

import pytest
from files import MODELS
from kept_formats import JOB
from processes import digest_of

pytestmark = pytest.mark.usefixtures("fixture_hub")

ROWS_FAILED = 3
TIMEOUT_SECONDS = 600

# qemu's `max` has every extension, and a Cortex-A72 has no dot products.
WAYS = [("max", "neon"), ("cortex-a72", "neon"), ("cortex-a72", "portable")]


def run_emulated(cpu, *arguments):
    command = [os.environ["EMULATOR"], os.environ["SHEAF_ARM"], *arguments]
    environment = os.environ | {"QEMU_CPU": cpu}
    done = subprocess.run(
        command, capture_output=True, text=True, env=environment, timeout=TIMEOUT_SECONDS
    )
    assert done.returncode == ROWS_FAILED, done.stderr
    return done


@pytest.mark.parametrize("precision", ["f32", "int8"])
@pytest.mark.parametrize("model", sorted(path.name for path in MODELS.iterdir()))
def test_arm_gives_the_same_digest(sheaf, model, precision):
    job = ["run", JOB, "--model", f"fixtures/{model}", "--precision", precision]
    here = sheaf(*job, status=ROWS_FAILED).stderr
    assert "12 failed" in here, "only the broken row fails"

    for cpu, isa in WAYS:
        there = run_emulated(cpu, *job, "--isa", isa).stderr
        assert digest_of(there) == digest_of(here), (cpu, isa)
