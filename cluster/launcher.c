#include "cluster/launcher.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/host.h"

/* 0 when it is unset. */
static long read_variable(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

static bool is_under_mpirun(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") != NULL;
}

bool launcher_has_mpi(void)
{
    return is_under_mpirun() || getenv("PMIX_RANK");
}

/* 0 outside srun, and outside the mpirun of MPICH or Intel, which Open MPI cannot work with. */
static long count_tasks_without_mpi(void)
{
    long tasks = read_variable("SLURM_STEP_NUM_TASKS");
    return tasks > 1 ? tasks : read_variable("PMI_SIZE");
}

bool launcher_is_follower(void)
{
    if (launcher_has_mpi()) {
        return read_variable("OMPI_COMM_WORLD_RANK") > 0 || read_variable("PMIX_RANK") > 0;
    }
    if (read_variable("PMI_SIZE") > 1) {
        return read_variable("PMI_RANK") > 0;
    }
    return read_variable("SLURM_STEP_NUM_TASKS") > 1 && read_variable("SLURM_PROCID") > 0;
}

static bool is_only_task(void)
{
    return read_variable(is_under_mpirun() ? "OMPI_COMM_WORLD_SIZE" : "SLURM_STEP_NUM_TASKS") == 1;
}

bool launcher_check(struct error *error)
{
    bool is_alone = launcher_has_mpi() ? is_only_task() : count_tasks_without_mpi() <= 1;
    if (is_alone) {
        return true;
    }

    if (!mpi_world_can_join()) {
        return error_set(
            error, ERROR_BAD_INPUT,
            "this sheaf was built without MPI, as the wheel is, so each task of mpirun "
            "or srun would run the whole job; start one task, use `sheaf serve` and "
            "`sheaf worker`, or install Sheaf from its source");
    }
    return launcher_has_mpi() ||
           error_set(error, ERROR_BAD_INPUT,
                     "%ld tasks were started that cannot reach each other, so each would run the "
                     "whole job; use `srun --mpi=pmix`, or Open MPI's mpirun",
                     count_tasks_without_mpi());
}

struct mpi_world launcher_join(void (*give_up)(union sigval))
{
    /* A launcher lets each task initialise MPI once, but a task may be a script of many runs. */
    if (is_only_task()) {
        return mpi_world_alone();
    }

    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = give_up};
    struct itimerspec deadline = {.it_value.tv_sec = LAUNCHER_START_UP_SECONDS};
    timer_t timer;
    bool has_timer = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
    if (has_timer) {
        timer_settime(timer, 0, &deadline, NULL);
    }

    struct mpi_world world = mpi_world_join();

    if (has_timer) {
        timer_delete(timer);
    }
    return world;
}

bool launcher_check_binding(const struct mpi_world *world, struct error *error)
{
    /* The parent is mpirun or its daemon, which has all the cores that it could have handed out. */
    cpu_set_t offered;
    if (!is_under_mpirun() || sched_getaffinity(getppid(), sizeof offered, &offered) != 0) {
        return true;
    }

    size_t cores = size_min((size_t)CPU_COUNT(&offered), host_limits().cores);
    return world->host_cpus >= cores ||
           error_set(error, ERROR_BAD_INPUT,
                     "mpirun has pinned this host's ranks to %zu of its %zu cores; "
                     "`mpirun --bind-to none` lets them use all",
                     world->host_cpus, cores);
}
