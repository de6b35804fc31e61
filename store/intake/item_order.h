/* The order in which one intake's items are numbered, and so handed out. No result depends on it.
 *
 * It is the order of the rows, with two exceptions. Rows that begin alike follow the first of them,
 * so that a worker computes their common prefix once. And rows that may generate more than others
 * move forward, so that a job does not end on a few long ones in a batch that is nearly empty.
 *
 * Rows wait in temporary tables, which spill to disk, so memory does not grow with their number.
 * Every call belongs within the intake's transaction. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "row.pb-c.h"

/* Zero-initialised, it groups rows by common prefix and ignores their output lengths. */
struct item_order_options {
    bool ignores_prefixes;
    uint64_t slot_count; /* how many items are expected to run at once, on all workers */
};

struct database;
struct item_layout;
struct progress;
struct item_order;

struct item_order *item_order_begin(struct database *database,
                                    const struct item_order_options *options, struct error *error);

/* Accepts NULL. */
void item_order_free(struct item_order *order);

/* Queues a row's new items for item_order_end to number. The longest may generate `max_tokens`. */
bool item_order_add(struct item_order *order, const Sheaf__Row *row, struct item_layout layout,
                    uint64_t max_tokens, struct error *error);

/* Gives each waiting row its span of items, and counts them in `progress`. */
bool item_order_end(struct item_order *order, struct progress *progress, struct error *error);
