/* Finding, for each item of an edited job, results that an earlier job has for it already. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "store/items.h"

struct reuse;

/* Takes results from the job in `folder`, and from the one that its last update replaced. `header`
 * is the edited job's, and must outlive this. With `retry_failed`, no failure is found. */
struct reuse *reuse_open(const char *folder, const Sheaf__JobHeader *header, bool retry_failed,
                         struct error *error);

/* Accepts NULL. */
void reuse_close(struct reuse *reuse);

/* That of the job in `folder`. */
const Sheaf__JobHeader *reuse_earlier_header(const struct reuse *reuse);

/* Sets `*out` to all the results of an item, as a worker would send them, or to NULL. They last
 * until the next call. Ask row by row, and point by point; the item's number is ignored. */
bool reuse_find(struct reuse *reuse, const struct stored_item *item, Sheaf__Result *const **out,
                struct error *error);

/* How many rows without ids lost results only because they have moved. */
uint64_t reuse_moved_rows(const struct reuse *reuse);
