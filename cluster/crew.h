/* The worker processes of `sheaf run`, `sheaf worker` or an MPI rank: gives each its share of the
 * host and its command line, and replaces those that crash. The caller watches for SIGCHLD. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "cluster/child.h"
#include "engine/engine.h"
#include "transport/mpi/world.h"
#include "worker/supervisor.h"

enum {
    CREW_MOST_WORKERS = 512,
    CREW_TEND_MS = 100, /* the longest that the caller may wait between calls of crew_tend */
};

/* All that it points to is borrowed. */
struct crew_options {
    size_t workers;
    struct engine_options engine;  /* as worker_flags_read gives them */
    const struct mpi_world *world; /* whose ranks share this host; NULL outside MPI */
    struct child_route route;

    /* For a coordinator in this process, which is told of each end, and wants every worker
     * replaced. Without it, a crashed worker's successor reports the crash over the wire, and one
     * that has drained has no successor. */
    void (*on_exit)(void *context, const struct worker_exit *ended);
    void *context;
};

struct crew;

struct crew *crew_start(const struct crew_options *options, struct error *error);

/* Kills the workers that remain. Accepts NULL. */
void crew_destroy(struct crew *crew);

/* Replaces the workers that have ended. False when that cannot help, as with another protocol
 * version. */
bool crew_tend(struct crew *crew, struct error *error);

/* Asks the workers to finish what they have started and leave, and replaces none from now on. */
void crew_drain(struct crew *crew);

/* Whether every worker has left for good. */
bool crew_is_gone(const struct crew *crew);

/* Of the worker in a slot; 0 while there is none. */
peer_id crew_peer(const struct crew *crew, size_t slot);

/* Kills a worker that is stuck, which counts as its crash. False for a peer that is not ours. */
bool crew_kill_stuck(struct crew *crew, peer_id peer);

/* Kills a worker that has been frozen from outside, for which none of its items is to blame. */
void crew_kill_frozen(struct crew *crew, size_t slot);
