/* A dispatcher with one job in this process and its workers on this host, until the job is done or
 * a signal asks them to stop. This is where daemon/ and worker/ meet. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "cluster/listener.h"
#include "cluster/network.h"
#include "cluster/ranks.h"
#include "engine/engine.h"
#include "store/store.h"

struct cluster_options {
    size_t workers;               /* fewer are started for a job with fewer items left */
    struct engine_options engine; /* as in worker_pool_options */
    uint64_t lease_ms;
    int signal_fd; /* from signals_catch */
    const struct listener *listener;

    struct network_options network; /* the private endpoint is for those workers */
    struct ranks *ranks;            /* each of which runs as many workers; NULL outside MPI */
    bool is_over_mpi;
};

struct cluster_report {
    int signal; /* the one that stopped it; 0 if none did */

    /* As in a job_report. */
    uint64_t first_ready_ns;
    uint64_t last_commit_ns;
};

/* However it ends, the results that had arrived are committed, and none of its workers is left.
 * Workers that joined are told to leave only when the job is complete. */
bool local_cluster_run(struct store *store, const struct cluster_options *options,
                       struct cluster_report *report, struct error *error);
