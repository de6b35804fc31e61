/* Checks a job folder: adds up its digest again, and computes results again to compare them.
 * This joins the store's reader to an engine in this process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "engine/engine.h"
#include "store/reader.h"

/* A stored result that came out differently. */
struct verify_difference {
    const char *id;
    const char *point;
    uint32_t sample;
    const char *what; /* such as "token 17 differs" */
};

struct verify_options {
    uint64_t sample_count; /* how many results to compute again, chosen at random */
    void (*differs)(void *context, const struct verify_difference *difference);
    void *context;
};

struct verify_report {
    uint64_t same;
    uint64_t different;
    uint64_t too_big; /* for this engine's memory, so not compared */
    bool digest_holds;
};

/* The engine has been opened on the reader's job. Failed results count only towards the digest. */
bool verify_run(struct reader *reader, struct engine *engine, const struct verify_options *options,
                struct verify_report *report, struct error *error);
