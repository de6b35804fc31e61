/* A coordinator in this process and its workers on this host, until a job is done or a signal asks
 * them to stop. This is where daemon/ and worker/ meet. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "daemon/dispatcher.h"
#include "daemon/store/store.h"
#include "worker/engine.h"

struct cluster_options {
    const char *endpoint;
    size_t workers;               /* fewer are started for a job with fewer items left */
    struct engine_options engine; /* as worker_flags_read gives them */
    int signal_fd;                /* from signals_catch */
};

/* By clock_now_ns; 0 until it has happened. */
struct cluster_times {
    uint64_t first_ready_ns; /* a worker had loaded the job */
    uint64_t last_commit_ns;
};

struct cluster_report {
    int signal; /* the one that stopped it; 0 if none did */
    struct cluster_times times;
};

/* However it ends, the results that had arrived are committed, and no worker is left. */
bool local_cluster_run(struct store *store, const struct cluster_options *options,
                       struct cluster_report *report, struct error *error);
