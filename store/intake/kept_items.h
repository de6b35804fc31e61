/* In the intake of an update: storing the items whose results an earlier job has.
 *
 * They are numbered before all others. So the finished items are one range, and what is left to
 * compute makes whole shards, however the edits are scattered. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/items.h"
#include "store/result_expander.h"
#include "store/results.h"
#include "store/update/reuse.h"

/* The caller sets the first four members, and zeroes the rest. It owns only `reuse`. */
struct kept_items {
    struct reuse *reuse;
    struct database *database; /* NULL to count the results without storing them */
    struct result_expander *expander;
    struct progress *progress;

    uint64_t result_count;
    struct item_runs kept;
    struct result_batch batch;
};

/* Stores what it can of the row's `wanted` items, and adds the others to `missing`. */
bool kept_items_take(struct kept_items *items, const Sheaf__Row *row,
                     const struct item_runs *wanted, struct item_runs *missing,
                     struct error *error);

void kept_items_free(struct kept_items *items);
