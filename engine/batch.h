/* One model's forward pass, as it is put together from lanes. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "engine/cached_lane.h"
#include "engine/layout.h"

struct batch;

/* `disabled_sharing` is a set of enum sharing. */
struct batch *batch_create(size_t slot, size_t max_rows, size_t max_outputs,
                           unsigned disabled_sharing);

/* Accepts NULL. */
void batch_destroy(struct batch *batch);

void batch_clear(struct batch *batch);
bool batch_is_empty(const struct batch *batch);
bool batch_is_full(const struct batch *batch);

/* How many more rows fit whose outputs are wanted. */
size_t batch_output_room(const struct batch *batch);

/* Gives a lane with pending outputs the prefix blocks that other lanes of its item hold, so that
 * forks share them again after a preemption. */
void batch_rejoin(const struct batch *batch, struct cached_lane *cached,
                  struct cached_lane *const *siblings, size_t count);

/* Avoids recomputing a lane with pending outputs: it shares the outputs of an identical lane in the
 * batch, or else takes its prefix from the prefix cache. Returns the number of positions saved. */
size_t batch_find_shared(const struct batch *batch, struct cached_lane *cached);

/* Chunked prefill: adds as many of a reserved lane's rows as fit, short of its output rows. */
void batch_add_prefix(struct batch *batch, struct cached_lane *cached);

/* Whether a lane's prefill is done, so that only the rows whose outputs it wants are left. */
bool batch_has_prefix(const struct cached_lane *cached);

/* Adds those rows, for which there must be room. */
void batch_serve(struct batch *batch, struct cached_lane *cached);

/* Builds the pass. The lanes must not have changed since they were added. Valid until the next. */
const struct layout *batch_lay_out(struct batch *batch);
