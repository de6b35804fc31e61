"""configs/sheaf.sbatch, with stand-ins for Slurm's commands. scripts/test-slurm has real ones."""

import os
import signal
import subprocess

import pytest
from cluster import wait_for
from files import ROOT
from processes import children_of, finish, running, stored

STAND_INS = {
    "srun": 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"',
    "scontrol": 'echo "scontrol $*" >&2',
}


@pytest.fixture
def sbatch(sheaf, tiny_model, tmp_path):
    for name, script in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    base = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SHEAF": str(sheaf.path)}

    def start(*arguments, **variables):
        job = ["--model", tiny_model, "--prompt", "Once", "--threads", "1", *arguments]
        environment = os.environ | base | {"SLURM_JOB_ID": "7"} | variables
        command = ["bash", ROOT / "configs" / "sheaf.sbatch", *job]
        return running(command, env=environment, stdout=subprocess.DEVNULL)

    return start


def test_a_job_needs_out_as_a_flag_or_in_its_file(sbatch, tmp_path):
    with sbatch() as script:
        assert "give --out" in finish(script, status=2)

    (tmp_path / "job.cfg").write_text(f'out = "{tmp_path}/out";\n')
    with sbatch(tmp_path / "job.cfg") as script:
        assert "scontrol" not in finish(script)


@pytest.mark.parametrize(
    ("variables", "requeued"),
    [({}, "7"), ({"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "0"}, "7_0")],
)
def test_a_drained_job_requeues_only_itself(sheaf, sbatch, tmp_path, variables, requeued):
    with sbatch("--n", "100000", "--out", tmp_path / "out", **variables) as script:
        wait_for(lambda: stored(sheaf, tmp_path / "out"))
        (run,) = children_of(script.pid)
        os.kill(run, signal.SIGUSR1)
        assert finish(script, status=75).endswith(f"scontrol requeue {requeued}\n")
