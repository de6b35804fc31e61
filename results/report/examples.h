/* Rows with their outputs at every point, kept for reading side by side: the first few, and a
 * bounded number of those on which the points differ. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "results/report/references.h"
#include "results/report/report_data.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

/* Starts an example for the row. If the report needs none, the calls up to examples_end do
 * nothing. */
void examples_begin(struct report *report, const Sheaf__Row *row,
                    const struct references *references);

/* Offers the latest example a result of the report's point at `place`. */
void examples_add(struct report *report, size_t place, const Sheaf__Result *result);

/* The caller frees its text. */
struct report_output examples_make_output(const Sheaf__Result *result);

/* Shows a copy of that output in place of the point's first. */
void examples_replace(struct report *report, size_t place, const struct report_output *selected);

/* Gives the latest example what that point's results add up to. */
void examples_grade(struct report *report, size_t place, const struct sums *sums);

/* Keeps or drops the latest example. */
void examples_end(struct report *report);

void examples_free(struct report *report);
