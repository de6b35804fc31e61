/* The Zipf coefficient (Holtzman et al., 2020): the least-squares slope, negated, of log frequency
 * against log rank, over the 5,000 commonest tokens of a point's texts.
 *
 * It is no function of sums, so its intervals come from a jackknife over groups of prompts. */
#pragma once

#include "results/report/report_data.h"
#include "sheaf.pb-c.h"

struct zipf;

struct zipf *zipf_create(size_t point_count);

/* Accepts NULL. */
void zipf_free(struct zipf *zipf);

/* For a result without an error, of the report's point at `place`. */
void zipf_add(struct zipf *zipf, size_t place, const Sheaf__Result *result);

/* Sets each point's value and difference. */
void zipf_estimate(struct zipf *zipf, struct report *report);
