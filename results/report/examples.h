/* Rows with their outputs at every point, kept for reading side by side: the first few, and a
 * bounded number of those on which the points differ. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "results/report/references.h"
#include "results/report/report_data.h"
#include "row.pb-c.h"
#include "sheaf.pb-c.h"

/* Starts an example for the row; false when the report has enough. */
bool examples_begin(struct report *report, const Sheaf__Row *row,
                    const struct references *references);

/* Offers the latest example a result of the report's point at `place`. */
void examples_add(struct report *report, size_t place, const Sheaf__Result *result);

/* Gives the latest example what that point's results add up to. */
void examples_grade(struct report *report, size_t place, const struct sums *sums);

/* Keeps or drops the latest example. */
void examples_end(struct report *report);

void examples_free(struct report *report);
