"""sheaf run under mpirun, on both transports."""

import os
import signal
from pathlib import Path

import pytest
from cluster import wait_for
from processes import children_of, digest_of, finish, hold_midway, running, stat_of

ITEMS = 240
SLOWLY = ["--max-batch", 1, "--threads", 1]
TRANSPORTS = pytest.mark.parametrize("transport", ["zmq", "mpi"])

MPI_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Shared memory and loopback only.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HWLOC_COMPONENTS": "-gl,-opencl",
    # OpenMPI leaks from plug-ins that it has unloaded, whose frames only a full unwind gets past.
    "ASAN_OPTIONS": "fast_unwind_on_malloc=0:symbolize=0",
    "LSAN_OPTIONS": f"suppressions={Path(__file__).with_name('openmpi.supp')}:print_suppressions=0",
}


@pytest.fixture(scope="module")
def job(tiny_model):
    return ["run", "--model", tiny_model, "--prompt", "Once", "--n", ITEMS, "--max-tokens", 30]


@pytest.fixture(scope="module")
def clean(sheaf, job):
    return sheaf(*job, "--threads", 1)


def mpirun(command, ranks=2, binding="none", **options):
    launch = ["mpirun", "-n", str(ranks), "--bind-to", binding]
    return running(launch + command, env=os.environ | MPI_ENVIRONMENT, **options)


def await_workers(process, count):
    def all_workers():
        workers = children_of(*children_of(process.pid))
        return workers if len(workers) == count else None

    return wait_for(all_workers)


def rank_of(worker):
    variables = Path(f"/proc/{stat_of(worker)[1]}/environ").read_bytes().split(b"\0")
    return int(dict(v.split(b"=", 1) for v in variables if v)[b"OMPI_COMM_WORLD_RANK"])


@TRANSPORTS
def test_three_ranks_print_what_one_worker_does(sheaf, job, clean, tmp_path, transport):
    with (tmp_path / "printed").open("w") as stdout:
        command = sheaf.command(*job, "--transport", transport)
        with mpirun(command, ranks=3, stdout=stdout) as process:
            stderr = finish(process)

    assert digest_of(stderr) == digest_of(clean.stderr)
    assert (tmp_path / "printed").read_text() == clean.stdout
    assert "warning" not in stderr


@TRANSPORTS
def test_a_rank_replaces_its_killed_worker(sheaf, job, clean, tmp_path, transport):
    # A held worker starts slowly, and one that is silent for two leases is replaced.
    flags = [*SLOWLY, "--transport", transport, "--lease-seconds", 5, "--out", tmp_path]
    with mpirun(sheaf.command(*job, *flags)) as process:
        first, second = sorted(await_workers(process, 2), key=rank_of)
        hold_midway(sheaf, tmp_path, ITEMS, [first, second])

        # Rank 0's worker stays frozen, which leaves the rest to the successor on rank 1.
        os.kill(second, signal.SIGKILL)
        stderr = finish(process)

    assert f":{second} was killed by signal 9" in stderr
    assert digest_of(stderr) == digest_of(clean.stderr)
    names = {result["provenance"]["worker"] for result in sheaf.export(tmp_path, "--provenance")}
    assert {int(name.rsplit(":", 1)[1]) for name in names} - {first, second}


@TRANSPORTS
def test_sigusr1_drains_with_75_and_the_job_resumes(sheaf, job, clean, tmp_path, transport):
    flags = [*SLOWLY, "--transport", transport, "--out", tmp_path]
    with mpirun(sheaf.command(*job, *flags)) as process:
        workers = await_workers(process, 2)
        hold_midway(sheaf, tmp_path, ITEMS, workers)
        process.send_signal(signal.SIGUSR1)
        assert finish(process, status=75).count("run the same command again") == 1
    assert not any(map(stat_of, workers))

    resumed = sheaf(*job, "--out", tmp_path).stderr
    assert "resuming" in resumed
    assert digest_of(resumed) == digest_of(clean.stderr)


@pytest.mark.parametrize("flag", ["--temperature=-1", "--temprature=1"])
def test_a_bad_job_ends_every_rank_with_one_message(sheaf, job, flag):
    with mpirun(sheaf.command(*job, flag)) as process:
        lines = finish(process, status=2).splitlines()
    assert sum(line.startswith("sheaf:") and "temperature" in line for line in lines) == 1


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="no core could sit idle")
def test_pinning_that_leaves_cores_idle_draws_a_warning(sheaf, job, tmp_path):
    command = sheaf.command(*job, "--n", 1, "--out", tmp_path)
    with mpirun(command, ranks=1, binding="hwthread") as process:
        assert "--bind-to none" in finish(process)


def test_srun_without_pmix_is_refused_by_task_0(sheaf, job):
    step = {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    assert "--mpi=pmix" in sheaf(*job, env=step | {"SLURM_PROCID": "0"}, status=2).stderr
    assert sheaf(*job, env=step | {"SLURM_PROCID": "1"}).stderr == ""


def test_the_mpirun_of_mpich_is_refused_by_rank_0(sheaf, job):
    assert "Open MPI" in sheaf(*job, env={"PMI_SIZE": "2", "PMI_RANK": "0"}, status=2).stderr
    assert sheaf(*job, env={"PMI_SIZE": "2", "PMI_RANK": "1"}).stderr == ""


def test_a_single_task_may_hold_several_runs(sheaf, job, clean):
    twice = ["sh", "-c", '"$@" && "$@" --transport mpi', "twice", *sheaf.command(*job)]
    with mpirun(twice, ranks=1) as process:
        assert finish(process).count(digest_of(clean.stderr)) == 2


def test_the_mpi_transport_needs_a_launcher(sheaf, job):
    assert "mpirun" in sheaf(*job, "--transport", "mpi", status=2).stderr
