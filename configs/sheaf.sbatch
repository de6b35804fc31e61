#!/bin/bash
# Runs a job under Slurm, over as many allocations as it takes. Two minutes before the time limit it
# commits what it has and requeues itself; the next allocation resumes from there.
#
#   sheaf pull job.cfg                        # on a node with internet
#   sbatch --nodes 4 --ntasks-per-node 2 --cpus-per-task 32 sheaf.sbatch job.cfg --out runs/first
#
# The arguments are those of `sheaf run`. The job needs `out`, on a file system that all nodes share.
# It takes whole nodes; for part of one, give sbatch --oversubscribe, --cpus-per-task and --mem.
# One task for each NUMA node is a good start. Set SHEAF if `sheaf` is not on the PATH.
#
#SBATCH --job-name=sheaf
#SBATCH --time=04:00:00
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

readonly DRAINED=75

# Some releases of Slurm do not hand --cpus-per-task down to srun. Without it, the tasks of a node
# share all its cores.
srun --mpi=pmix ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
    "${SHEAF:-sheaf}" run --require-out "$@"
status=$?

if ((status == DRAINED)); then
    # One task of an array has the array's own id, which would requeue them all.
    if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
        scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    else
        scontrol requeue "$SLURM_JOB_ID"
    fi
fi
exit "$status"
