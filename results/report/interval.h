/* Estimates with 95% intervals, from a stream of prompts.
 *
 * The prompt is the unit of sampling, since its results are correlated. A measure is a smooth
 * function of the means of per-prompt sums, so the delta method gives its variance from their
 * covariances, which take constant memory. */
#pragma once

#include <stdint.h>

#include "results/report/measures.h"
#include "results/report/report_data.h"
#include "results/report/sums.h"

/* The prompts so far, for one measure of a point or of a pair. Zero-initialised is empty. */
struct moments {
    uint64_t count;
    uint64_t side_counts[2]; /* of a pair: how many give each side something to measure */
    size_t size;
    double *means;    /* [size] */
    double *products; /* [size, size]: sums of products of deviations, in the lower triangle */
};

/* Both pass over a prompt that says nothing of the measure. */
void interval_add(struct moments *moments, const struct measure *measure, const struct sums *sums);
void interval_add_pair(struct moments *moments, const struct measure *measure,
                       const struct sums *sums, const struct sums *baseline);

struct report_estimate interval_of_value(const struct moments *moments,
                                         const struct measure *measure);
struct report_estimate interval_of_difference(const struct moments *moments,
                                              const struct measure *measure);

/* The estimate for a value whose variance came from `degrees` + 1 independent parts. */
struct report_estimate interval_from_variance(double value, double variance, uint64_t degrees);

/* An estimate of which nothing is known. */
struct report_estimate interval_unknown(void);

void interval_free(struct moments *moments);
