/* Measures a job's results, point by point. */
#pragma once

#include "base/error.h"
#include "results/report/options.h"
#include "results/report/report_data.h"

/* Reads the results that the jobs have now; they may be running. Memory grows with the number of
 * points and with the outputs of one prompt, not with the rows. */
struct report *report_create(const char *const *paths, size_t count,
                             const struct report_options *options, struct error *error);

/* Accepts NULL. */
void report_free(struct report *report);

/* Appends one JSON object, without the examples. */
void report_append_json(const struct report *report, struct buffer *out);
