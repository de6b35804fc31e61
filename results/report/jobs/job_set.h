/* The jobs of a report, read as one. A lone job is read as it is. Several are read as a sweep over
 * `job`, with the rows that they share; the rest of the header is the first job's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "results/report/jobs/comparison.h"
#include "store/reader.h"

struct job_set;

/* ERROR_BAD_INPUT if a job is given twice, or if no row can be paired. */
struct job_set *job_set_open(const char *const *paths, size_t count, struct error *error);

/* Accepts NULL. */
void job_set_close(struct job_set *jobs);

/* Hands over what was found in pairing the jobs; NULL for a lone job. */
struct comparison *job_set_take_comparison(struct job_set *jobs);

/* As in store/reader.h. */
const Sheaf__JobHeader *job_set_header(const struct job_set *jobs);
bool job_set_next(struct job_set *jobs, const Sheaf__Result **result, struct error *error);
const Sheaf__Row *job_set_row(const struct job_set *jobs);
void job_set_rewind(struct job_set *jobs);
