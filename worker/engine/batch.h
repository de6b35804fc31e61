/* One model's next forward pass, as it is put together from lanes. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/model.h"
#include "worker/engine/cached_lane.h"

struct batch;

/* With `share`, equal prefixes and equal lanes are computed once. */
struct batch *batch_create(size_t max_rows, size_t max_outputs, bool share);

/* Accepts NULL. */
void batch_destroy(struct batch *batch);

void batch_clear(struct batch *batch);

/* How many more rows fit, and how many more whose outputs are wanted. */
size_t batch_row_room(const struct batch *batch);
size_t batch_output_room(const struct batch *batch);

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

/* Valid until the batch changes. */
const struct pass *batch_pass(struct batch *batch);

/* Points a served lane at its rows of the finished pass. */
void batch_deliver(const struct model_outputs *outputs, struct cached_lane *cached);
