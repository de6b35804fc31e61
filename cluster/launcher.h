/* Whether mpirun or srun started this process, and joining the other ranks if so. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"
#include "transport/mpi/world.h"

enum {
    LAUNCHER_START_UP_SECONDS = 300
};

/* The next three only read the environment. Outside a launcher MPI must never be initialised: that
 * takes half a second, and listens on every interface. */
bool launcher_has_mpi(void);

/* True for every rank but 0, which alone reports what is wrong with a command line. */
bool launcher_is_follower(void);

/* Fails for one of several tasks that cannot reach each other, as under srun without PMIx, or
 * in a build without MPI. */
bool launcher_check(struct error *error);

/* MPI waits for ever for ranks that do not start, so after that many seconds another thread calls
 * `give_up`, which must end the process. A launcher's only task gets a world without MPI. */
struct mpi_world launcher_join(void (*give_up)(union sigval));

/* Fails when mpirun has pinned the ranks of this host so that cores would sit idle. */
bool launcher_check_binding(const struct mpi_world *world, struct error *error);
