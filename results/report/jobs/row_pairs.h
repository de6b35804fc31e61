/* Pairs the rows of several jobs by id, whatever their order, and gives their results as if one job
 * had them all. They are copied to a temporary database, so memory does not grow with them. */
#pragma once

#include <stdbool.h>

#include "results/report/jobs/comparison.h"
#include "store/reader.h"

struct row_pairs;

struct row_pairs *row_pairs_create(struct error *error);

/* Accepts NULL. */
void row_pairs_free(struct row_pairs *pairs);

/* Reads all of the next job. Its points are numbered after those of the jobs before it. */
bool row_pairs_add_job(struct row_pairs *pairs, struct reader *reader, struct error *error);

/* After the last job: decides which rows are compared, and adds their results to `totals`. */
bool row_pairs_decide(struct row_pairs *pairs, struct comparison *comparison, Sheaf__Totals *totals,
                      struct error *error);

/* As in store/reader.h. The row, and so each result's index, is the first job's. */
bool row_pairs_next(struct row_pairs *pairs, Sheaf__Result **result, struct error *error);
const Sheaf__Row *row_pairs_row(const struct row_pairs *pairs);
void row_pairs_rewind(struct row_pairs *pairs);
