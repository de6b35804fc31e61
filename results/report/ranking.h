/* Finds the best point, and compares every other with it, paired by prompt.
 *
 * Which is best is known only at the end, so each prompt's sums wait in a temporary database. */
#pragma once

#include "results/report/options.h"
#include "results/report/report_data.h"

struct ranking;

/* It ranks by the options' measure, or else by the task's. Without one, it does nothing. */
struct ranking *ranking_create(const struct report *report, const struct report_options *options,
                               bool has_references, struct error *error);

/* Accepts NULL. */
void ranking_free(struct ranking *ranking);

bool ranking_add(struct ranking *ranking, uint64_t row_index, size_t place, const struct sums *sums,
                 struct error *error);

/* Once the points have their values. */
bool ranking_finish(struct ranking *ranking, struct report *report, struct error *error);
