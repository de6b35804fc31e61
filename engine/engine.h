/* The engine: one job's models, KV cache and running items. Items go in, results come out.
 * It does no networking. Not thread-safe: one thread drives it, and it starts its own helpers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/device_choice.h"
#include "base/error.h"
#include "base/isa.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

/* The ways in which sequences share work. */
enum sharing {
    SHARING_PREFIXES = 1 << 0,        /* whole blocks are found again by their tokens */
    SHARING_DUPLICATE_LANES = 1 << 1, /* equal lanes of a pass get one row */
    SHARING_FORKS = 1 << 2,           /* a fork holds its parent's blocks */
    SHARING_READS = 1 << 3, /* rows with common blocks are put side by side, to attend together */
};

/* None of these changes a result, though they decide which items fit in memory. */
struct engine_options {
    size_t threads;
    size_t max_batch;    /* sequences running at once; 0 for the default */
    size_t memory_bytes; /* for weights, activations and the KV cache together */
    enum isa isa;
    struct device_choice device; /* for a backend that runs on a device */
    unsigned disabled_sharing;   /* the kinds of sharing that are turned off */
    bool is_memory_default; /* `memory_bytes` is a share of the host, and does not cap a device */
    bool logs_profile;      /* for whoever drives it, at the end */
};

struct explanation;
struct job_models;
struct profile;
struct range_set;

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

struct engine;

/* Loads the job's models, and fails if they or this build differ from the header's seal. */
struct engine *engine_open(const Sheaf__JobHeader *header, const struct engine_options *options,
                           struct error *error);

/* Drops any unfinished items. Accepts NULL. */
void engine_close(struct engine *engine);

/* They last until it is closed. */
const struct job_models *engine_models(const struct engine *engine);

/* Queues an item, copying what it needs. Items start in the order given. */
void engine_submit(struct engine *engine, const struct engine_item *item);

/* Drops an unfinished item without reporting it; does nothing for an unknown tag. */
void engine_cancel(struct engine *engine, uint64_t tag);

/* Likewise drops every item that has never run, and adds its tag to `tags`. */
void engine_cancel_unstarted(struct engine *engine, struct range_set *tags);

/* How many items are queued or running. */
size_t engine_item_count(const struct engine *engine);

/* How many items it can run at once. Keep more than this submitted, for full batches. */
size_t engine_capacity(const struct engine *engine);

/* What that will be for a job, without opening an engine. */
size_t engine_expected_capacity(const Sheaf__JobHeader *header,
                                const struct engine_options *options);

/* How much memory it may use: `memory_bytes`, or on a device what it found there. */
size_t engine_memory_bytes(const struct engine *engine);

/* Starts one forward pass, decodes one, and reports the items that ended. A bad item ends with an
 * error in its results; false means that the engine itself has failed, and must be closed. */
bool engine_step(struct engine *engine, const struct engine_listener *listener,
                 struct error *error);

/* Of all its steps so far; see engine/profile.h. */
const struct profile *engine_profile(const struct engine *engine);
