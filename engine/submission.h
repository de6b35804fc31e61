/* What goes into an engine, and what comes out. */
#pragma once

#include "row.pb-c.h"
#include "sheaf.pb-c.h"

/* One unit of work: samples [first_sample, first_sample + sample_count) of a row under a point.
 * The count is 1, except for a search that gives several results at once. */
struct engine_item {
    uint64_t tag; /* the caller's own, handed back with the outcome */
    const Sheaf__Row *row;
    uint32_t point_id;
    uint32_t first_sample;
    uint32_t sample_count;
    struct explanation *explanation; /* optional: see decoding/explanation.h */
};

/* How an item ended. It is valid only during the call that reports it. */
struct engine_outcome {
    uint64_t tag;

    /* One per sample. Each has its index, point_id and sample, what came out or an error, the
     * counts, and its own part of the provenance. What went in is left to the store. */
    Sheaf__Result *results;
    size_t result_count;

    /* Above 0 when the item does not fit in this engine's memory even alone: the `memory_bytes`
     * that it needs. The results then hold an out_of_memory error. */
    size_t needed_bytes;
};

struct engine_listener {
    void (*finished)(void *context, const struct engine_outcome *outcome);
    void *context;
};
