/* Rows, and the item numbers that stand for their work.
 *
 * Consecutive items of one row are stored as a span, and most rows have only one. A span's
 * layout says which point and samples each of them is; most rows share one layout. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/range_set.h"
#include "row.pb-c.h"
#include "store/database.h"
#include "store/progress.h"

/* A layout is an array of these, stored as it lies in memory. */
struct item_run {
    uint32_t point_id;
    uint32_t first_sample;
    uint32_t item_count;
    uint32_t samples_per_item;
};

/* Zero-initialised is empty. */
struct item_runs {
    struct item_run *runs;
    size_t count;
    size_t capacity;
};

/* A run that continues the last one is joined to it. */
void item_runs_add(struct item_runs *list, struct item_run run);

enum {
    SPAN_MAX_RUNS = 4096 /* finding an item takes a walk through its span's runs */
};

/* Stores the row, in place of any with its index. */
bool items_put_row(struct database *database, const Sheaf__Row *row, struct error *error);

/* Checks the row, so that no work is done on a damaged prompt. Release it with
 * sheaf__row__free_unpacked. */
Sheaf__Row *items_get_row(struct database *database, uint64_t index, struct error *error);

struct row_summary {
    uint64_t line;
    struct hash hash; /* its row_hash */
};

bool items_get_row_summary(struct database *database, uint64_t index, struct row_summary *out,
                           struct error *error);

struct item_layout {
    uint64_t id;
    uint64_t item_count;
};

/* Finds or stores the layout of one span: the runs from `first`, and SPAN_MAX_RUNS at most. */
bool items_put_layout(struct database *database, const struct item_runs *list, size_t first,
                      struct item_layout *out, struct error *error);

/* Gives the row a span of new items, and counts them in `progress`. */
bool items_append(struct database *database, uint64_t index, struct item_layout layout,
                  struct progress *progress, struct error *error);

/* Takes away all of a row's items. Their numbers count as finished, and are never used again. */
bool items_retire(struct database *database, uint64_t index, struct progress *progress,
                  struct error *error);

/* Extends `*hash` with what each item number stands for. */
bool items_hash_numbering(struct database *database, struct hash *hash, struct error *error);

/* Fails, as damaged, unless the progress is sound and belongs to this numbering, whose hash it
 * gives. */
bool items_check_progress(struct database *database, const struct progress *progress,
                          uint64_t *numbering, struct error *error);

/* What an item number stands for. `row` lasts until the cursor's next use. */
struct stored_item {
    uint64_t number;
    const Sheaf__Row *row;
    uint32_t point_id;
    uint32_t first_sample;
    uint32_t sample_count;
};

/* Remembers the last span that was looked up. Zero-initialise it, and clear it after an intake. */
struct item_cursor {
    struct range span;
    Sheaf__Row *row;
    struct item_run *runs;
    size_t run_count;
    size_t run_capacity;
};

/* The item must exist. */
bool items_find(struct database *database, struct item_cursor *cursor, uint64_t number,
                struct stored_item *out, struct error *error);

/* Finds the number of the item whose results begin with that sample. */
bool items_find_number(struct database *database, uint64_t index, uint32_t point_id,
                       uint32_t first_sample, uint64_t *out, struct error *error);

void item_cursor_clear(struct item_cursor *cursor);
