/* The table of results. Each change to it is counted in the caller's progress, which the caller
 * saves in the same transaction. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/hash.h"
#include "store/database.h"
#include "store/progress.h"
#include "store/result_expander.h"

/* The item of a bad row's results. SQL sees it as -1. */
#define RESULTS_NO_ITEM UINT64_MAX

struct staged_result;

/* Results that are hashed and packed, ready to be stored. Zero-initialised is empty. */
struct result_batch {
    struct staged_result *results;
    size_t count;
    size_t capacity;
    struct buffer records;
    struct buffer scratch;
};

/* An item's results are added together and in order. If the item is finished by the time they are
 * stored, they take the place of its earlier ones. */
void result_batch_add(struct result_batch *batch, struct result_expander *expander,
                      const Sheaf__Row *row, uint64_t item, const Sheaf__Result *result);

size_t result_batch_bytes(const struct result_batch *batch);
void result_batch_clear(struct result_batch *batch);
void result_batch_free(struct result_batch *batch);

/* A failed result, which borrows `cause`. */
Sheaf__Result results_failure(uint64_t index, uint32_t point_id, uint32_t sample,
                              Sheaf__Error *cause);

/* Whether its lists of log-probabilities have the lengths that its tokens call for. */
bool results_logprobs_line_up(const Sheaf__Result *result);

/* Whether a result of this row was generated, and reached max_tokens or the end of the context. */
bool results_is_cut(const Sheaf__Row *row, const Sheaf__Result *result);

/* As progress_load, but it counts the cut results if their number was not saved. */
bool results_load_progress(struct database *database, struct progress *progress,
                           struct error *error);

/* What a query selects first, to be read by results_read. */
#define RESULTS_COLUMNS "record, row, point, sample, item, failed, hash, arrival"

struct result_columns {
    uint64_t item;
    struct hash hash;
    uint64_t arrival;
};

/* As query_message, for those columns, which must agree. `columns` may be NULL. */
Sheaf__Result *results_read(struct query *query, struct result_columns *columns);

/* Stores the batch, and marks its items finished. */
bool results_store(struct database *database, const struct result_batch *batch,
                   struct progress *progress, struct error *error);

/* Removes every result of a row, or those of its failed items. The items become unfinished. */
bool results_drop_row(struct database *database, uint64_t index, struct progress *progress,
                      struct error *error);
bool results_drop_failed(struct database *database, uint64_t index, struct progress *progress,
                         struct error *error);

bool results_row_has_failure(struct database *database, uint64_t index, bool *out,
                             struct error *error);

/* Adds to `out` the items that have a failed result. */
bool results_failed_items(struct database *database, struct range_set *out, struct error *error);

/* Hashes a row's results again, as after a point was renamed, and updates the digest. */
bool results_rehash_row(struct database *database, struct result_expander *expander,
                        const Sheaf__Row *row, struct progress *progress, struct error *error);
