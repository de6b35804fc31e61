/* Whether mpirun or srun started this process, and joining the other ranks if so. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "transport/mpi/world.h"

/* The next three only read the environment. Outside a launcher MPI must never be initialised: that
 * takes half a second, and listens on every interface. */
bool launcher_has_mpi(void);

/* True for every rank but 0, which alone reports what is wrong with a command line. */
bool launcher_is_follower(void);

/* Fails for one of several tasks that cannot reach each other, as under srun without PMIx. */
bool launcher_check(struct error *error);

/* Ends the process with a message if the other ranks do not come. A launcher's only task gets a
 * world of size 1 without MPI. */
struct mpi_world launcher_join(void);

/* Warns when mpirun has pinned the ranks of this host so that cores would sit idle. */
void launcher_warn_of_binding(const struct mpi_world *world);
