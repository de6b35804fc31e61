/* Taking what is intact out of a damaged folder: its job.db, its results.pb and an earlier one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "row.pb-c.h"
#include "store/store.h"

struct salvage;

/* A results.pb counts only if it is of the job with that id. */
struct salvage *salvage_open(const char *folder, const char *job_id);

void salvage_close(struct salvage *salvage);

/* Ask for rows in order. They last until the next call; NULL where there is none. The second gives
 * what a results.pb of format version 1 repeats of the row, which is all of a plain one. */
const Sheaf__Row *salvage_row(struct salvage *salvage, uint64_t index);
const Sheaf__Row *salvage_partial_row(struct salvage *salvage, uint64_t index);

/* Commits to a new store of the same job each intact result that matches its row there. */
bool salvage_results(struct salvage *salvage, struct store *store, struct error *error);
