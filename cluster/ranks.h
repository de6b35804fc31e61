/* What the ranks of `sheaf run` do together. Rank 0 takes the job as a plain run does, and then
 * invites the others, which supervise workers until it dismisses them. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "cluster/network.h"
#include "engine/engine.h"
#include "transport/mpi/channel.h"
#include "transport/mpi/world.h"

/* All but `world` starts as zero. */
struct ranks {
    struct mpi_world world;
    bool are_invited;
    struct mpi_channel *channel; /* only with --transport mpi */
};

/* For rank 0: listens, and returns once every other rank has reached it. Close the transport
 * before the ranks are dismissed. */
struct transport *ranks_invite(struct ranks *ranks, const struct network_options *network,
                               size_t workers, bool is_over_mpi, struct error *error);

/* For rank 0, whether or not it invited them: ends the other ranks, and leaves MPI. */
void ranks_dismiss(struct ranks *ranks);

/* All that another rank does. On failure it has not left MPI, so its exit ends every rank.
 * Pass a NULL `engine` if this rank's flags were refused, with the reason in `error`. That is a
 * failure only once the rank is asked for workers, as rank 0 reports a mistake that all share. */
bool ranks_follow(struct ranks *ranks, const struct engine_options *engine, int signal_fd,
                  struct error *error);
