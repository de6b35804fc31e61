/* A dispatcher with one job in this process and its workers on this host, until the job is done or
 * a signal asks them to stop. This is where daemon/ and worker/ meet. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "cli/flags/network_flags.h"
#include "cluster/ranks.h"
#include "engine/engine.h"
#include "store/store.h"

struct cluster_options {
    size_t workers;               /* fewer are started for a job with fewer items left */
    struct engine_options engine; /* as worker_flags_read gives them */
    uint64_t lease_ms;
    int signal_fd; /* from signals_catch */

    const char *private_endpoint; /* for those workers */
    struct network_flags network; /* for more, if it has an endpoint */
    struct ranks *ranks;          /* which bring as many each; NULL outside MPI */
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
