/* Pages of a job's store for `sheaf fetch`, each of about FETCH_PAGE_BYTES. The job may be running.
 * Both calls wait for the disk, and fill the reply's `records` (from malloc) and `offset`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "service.pb-c.h"

enum {
    FETCH_PAGE_BYTES = 512 << 10
};

/* The rows from the one numbered `first`. The page that starts at row 0 has the header too. */
bool fetch_page_rows(const char *folder, uint64_t first, Sheaf__Reply *reply, struct error *error);

/* Whole items, in the order in which they were stored: so those that finish later, or succeed after
 * a failure, come after any place that was given out. Bad rows' results are not among them. When
 * there are no more, it gives the header with the totals of all that came before. */
bool fetch_page_results(const char *folder, uint64_t place, Sheaf__Reply *reply,
                        struct error *error);
