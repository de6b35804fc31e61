/* Writes a job's results in the format of results.pb, which store/results_file.h describes. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "store/reader.h"

/* Writes all of a fresh reader's results, and flushes `out`. Another thread can make it fail early
 * by setting `stop`, which may be NULL. */
bool results_writer_write(struct reader *reader, bool with_provenance, FILE *out,
                          const atomic_bool *stop, struct error *error);

/* Replaces the folder's results.pb in one step, with the results of its job.db. */
bool results_writer_replace(const char *folder, const atomic_bool *stop, struct error *error);
