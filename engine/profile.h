/* Where an engine's time has gone, and how much it has computed. Not thread-safe. */
#pragma once

#include <stdint.h>

#include "model/backend/timed_backend.h"

enum phase {
    PHASE_SCHEDULING, /* with rendering prompts and copying blocks */
    PHASE_FORWARD,
    PHASE_WAITING, /* for a device */
    PHASE_SAMPLING,
    PHASE_REPORTING,
    PHASE_COUNT,
};

/* Zero-initialised is empty. */
struct profile {
    uint64_t phase_ns[PHASE_COUNT];
    struct operation_times operations; /* within PHASE_FORWARD */
    uint64_t lap_started_ns;

    uint64_t passes;
    uint64_t rows;
    uint64_t scored_rows;
    uint64_t shared_reads; /* as in layout.h */
    uint64_t fetched_rows; /* whole, from a device */
    uint64_t peak_cache_bytes;
};

void profile_start_lap(struct profile *profile);

/* Adds the lap to a phase, and starts the next. */
void profile_end_lap(struct profile *profile, enum phase phase);

/* As `name=number` pairs, for the caller to free. */
char *profile_format(const struct profile *profile);
