/* Which differences are marked, allowing for how many are looked at. */
#pragma once

#include "results/report/report_data.h"

/* Marks the points' differences from the first, in one measure, by Holm's method. The chance that
 * any of those marks is false is then at most 5%. */
void marks_set(struct report *report, enum measure_id id);

/* Marks a difference that is one of `count`, by Bonferroni's. */
void marks_set_one_of(struct report_estimate *difference, size_t count);
