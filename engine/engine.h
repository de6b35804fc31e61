/* The engine: one job's models, KV cache and running items. Items go in, results come out.
 * It does no networking. Not thread-safe: one thread drives it, and it starts its own helpers. */
#pragma once

#include "base/range_set.h"
#include "engine/options.h"
#include "engine/submission.h"

struct engine;
struct job_models;
struct profile;

/* Loads the job's models, and fails if they or this build differ from the header's seal. */
struct engine *engine_open(const Sheaf__JobHeader *header, const struct engine_options *options,
                           struct error *error);

/* Drops any unfinished items. Accepts NULL. */
void engine_close(struct engine *engine);

/* A point's models, which stay valid until the engine is closed. */
const struct job_models *engine_models(const struct engine *engine, uint32_t point_id);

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

/* What `engine_capacity` will be for a job, without opening an engine. */
size_t engine_expected_capacity(const Sheaf__JobHeader *header,
                                const struct engine_options *options);

/* How much memory it may use: `memory_bytes`, or on a device what it found there. */
size_t engine_memory_bytes(const struct engine *engine);

/* Starts one forward pass, decodes one, and reports the items that ended. A bad item ends with an
 * error in its results; false means that the engine itself has failed, and must be closed. */
bool engine_step(struct engine *engine, const struct engine_listener *listener,
                 struct error *error);

/* The times and counts of all its steps so far; see engine/profile.h. */
const struct profile *engine_profile(const struct engine *engine);
