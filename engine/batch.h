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

/* Avoids recomputing `lanes[index]`, a trimmed lane of an item that has pending outputs. It takes
 * prefix blocks from the item's earlier lanes, so that forks share them again after a preemption.
 * Then it shares the outputs of an identical lane in the batch, or else looks in the prefix cache.
 * Returns the number of positions that this second step saves. */
size_t batch_find_shared(const struct batch *batch, struct cached_lane *const *lanes, size_t count,
                         size_t index);

/* Gets a lane the blocks for its rows in this batch; false when the budget is spent. */
bool batch_reserve(const struct batch *batch, struct cached_lane *cached);

/* Chunked prefill: adds as many of a reserved lane's rows as fit, short of its output rows. */
void batch_add_prefix(struct batch *batch, struct cached_lane *cached);

/* Whether a lane's prefill is done, so that only the rows whose outputs it wants are left. */
bool batch_has_prefix(const struct cached_lane *cached);

/* Adds those rows, for which there must be room. */
void batch_serve(struct batch *batch, struct cached_lane *cached);

/* Builds the pass. The lanes must not have changed since they were added. Valid until the next. */
const struct layout *batch_lay_out(struct batch *batch);
