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

/* Gives a lane that wants something the blocks of its prefix that other lanes of its item hold, so
 * that forks share them again after a preemption. */
void batch_rejoin(const struct batch *batch, struct cached_lane *cached,
                  struct cached_lane *const *siblings, size_t count);

/* Saves a lane that wants something whatever work it can: it takes the outputs of an equal lane in
 * the batch, which serves it, or else the published blocks of its prefix. Returns the number of
 * positions saved. */
size_t batch_find_shared(const struct batch *batch, struct cached_lane *cached);

/* For a reserved lane: adds the rows before those that it wants, or as many as fit. */
void batch_add_prefix(struct batch *batch, struct cached_lane *cached);

/* Whether a lane has no rows left but those that it wants. */
bool batch_has_prefix(const struct cached_lane *cached);

/* Adds those rows, for which there must be room. */
void batch_serve(struct batch *batch, struct cached_lane *cached);

/* Makes the pass, while the lanes are still as they were added. It is valid until the next. */
const struct layout *batch_lay_out(struct batch *batch);
