/* How many of a job's generated results reached max_tokens or the end of the context.
 *
 * The count is saved with a checksum of itself and of the digest of the results that it counts. If
 * that does not hold, as when an earlier release wrote last, the results are read and counted. */
#pragma once

#include "store/database.h"
#include "store/store.h"

/* Whether a result of this row counts. */
bool cut_count_includes(const Sheaf__Row *row, const Sheaf__Result *result);

/* The same for a result whose row is in the store. */
bool cut_count_includes_stored(struct database *database, const Sheaf__Result *result, bool *out,
                               struct error *error);

/* Fills in `cut`, given `digest`. It writes nothing. If `is_saved` is not NULL, it says whether the
 * count was saved, and nothing is counted. */
bool cut_count_load(struct database *database, struct totals *totals, bool *is_saved,
                    struct error *error);

bool cut_count_save(struct database *database, const struct totals *totals, struct error *error);
