/* A coordinator in this process and its workers on this host, until a job is done or a signal asks
 * them to stop. This is where daemon/ and worker/ meet. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "daemon/one_job.h"
#include "daemon/store/store.h"
#include "worker/engine.h"

struct cluster_options {
    const char *endpoint;
    size_t workers;               /* fewer are started for a job with fewer items left */
    struct engine_options engine; /* as worker_flags_read gives them */
    int signal_fd;                /* from signals_catch */
};

struct cluster_report {
    int signal; /* the one that stopped it; 0 if none did */
    struct one_job_times times;
};

/* However it ends, the results that had arrived are committed, and no worker is left. */
bool local_cluster_run(struct store *store, const struct cluster_options *options,
                       struct cluster_report *report, struct error *error);
