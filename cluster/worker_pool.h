/* The worker processes of `sheaf run`, `sheaf worker` or an MPI rank: gives each its share of the
 * host and its command line, and replaces those that crash. The caller watches for SIGCHLD. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "cluster/child.h"
#include "engine/engine.h"
#include "transport/mpi/world.h"
#include "worker/supervisor.h"

enum {
    WORKER_POOL_MOST_WORKERS = 512
};

/* All that it points to is borrowed. */
struct worker_pool_options {
    size_t workers;
    struct engine_options engine;  /* `threads` and `memory_bytes` may be 0 */
    const struct mpi_world *world; /* whose ranks share this host; NULL outside MPI */
    struct child_route route;

    /* For a coordinator in this process, which is told of each exit; then every worker is replaced.
     * Without it, only a crashed worker is, and its replacement reports the crash over the wire. */
    void (*on_exit)(void *context, const struct worker_exit *ended);
    void *context;
};

/* Where `threads` or `memory_bytes` is 0, gives it an equal share of this host. */
struct engine_options worker_pool_fill_defaults(struct engine_options given, size_t worker_count);

struct worker_pool;

struct worker_pool *worker_pool_start(const struct worker_pool_options *options,
                                      struct error *error);

/* Kills the workers that remain. Accepts NULL. */
void worker_pool_destroy(struct worker_pool *pool);

/* Replaces the workers that have ended. False when that cannot help, as with another protocol
 * version. */
bool worker_pool_poll(struct worker_pool *pool, struct error *error);

/* Asks the workers to finish what they have started and leave, and replaces none from now on. */
void worker_pool_drain(struct worker_pool *pool);

/* Whether every worker has left for good. */
bool worker_pool_is_gone(const struct worker_pool *pool);

/* The id of the worker in a slot; 0 while there is none. */
peer_id worker_pool_peer(const struct worker_pool *pool, size_t slot);

/* Kills a worker that is stuck, which counts as its crash. False for a peer that is not ours. */
bool worker_pool_kill_stuck(struct worker_pool *pool, peer_id peer);

/* Kills a worker that was frozen from outside, as by SIGSTOP. Its items are not blamed. */
void worker_pool_kill_frozen(struct worker_pool *pool, size_t slot);
