/* Checks a job folder: adds up its digest again, and computes results again to compare them.
 * This joins the store's reader to an engine in this process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "cluster/listener.h"
#include "engine/engine.h"
#include "store/reader.h"

struct verify_options {
    size_t sample_count;             /* how many results to compute again, chosen at random */
    const char *model;               /* where the job's model is now; NULL if it has not moved */
    const char *adapter;             /* likewise for one of its adapters */
    struct engine_options engine;    /* as in worker_pool_options */
    const struct listener *listener; /* gets a note for each of the first few differences */
};

struct verify_report {
    uint64_t same;
    uint64_t different;
    uint64_t too_big; /* for this engine's memory, so not compared */
    bool digest_holds;
};

/* Opens a job folder or a results.pb and reads all of it, to find damage before a model loads. */
struct reader *verify_open(const char *path, struct error *error);

/* Failed results count only towards the digest. */
bool verify_run(struct reader *reader, const struct verify_options *options,
                struct verify_report *report, struct error *error);
