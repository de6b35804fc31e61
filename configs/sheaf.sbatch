#!/bin/bash
# Runs a job under Slurm, over as many allocations as it takes. Two minutes before the time limit it
# commits what it has and requeues itself; the next allocation resumes from there.
#
#   sheaf pull job.cfg                        # on a node with internet
#   sbatch --nodes 4 --ntasks-per-node 2 --cpus-per-task 32 sheaf.sbatch job.cfg --out runs/first
#
# The arguments are those of `sheaf run`. The job needs `out`, on a file system that all nodes share.
# One task for each NUMA node is a good start. Set SHEAF if `sheaf` is not on the PATH.
#
#SBATCH --job-name=sheaf
#SBATCH --time=04:00:00
#SBATCH --mem=0
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

readonly DRAINED=75

# Some releases of Slurm do not hand --cpus-per-task down to srun.
srun --mpi=pmix --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" "${SHEAF:-sheaf}" run "$@"
status=$?

if ((status == DRAINED)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
