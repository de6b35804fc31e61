/* chrF (Popović, 2015), with sacreBLEU's defaults: character n-grams of lengths 1 to 6, white space
 * left out, and recall weighing twice as much as precision. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "results/report/sums.h"
#include "results/report/words.h"

enum {
    CHRF_RATIOS = 2 * SUM_CHRF_ORDERS
};

/* A text's n-grams of each length, as sorted hashes. */
struct chrf_grams {
    uint64_t *hashes; /* [SUM_CHRF_ORDERS, length] */
    size_t length;    /* in characters */
};

/* N-grams by their length. */
struct chrf_counts {
    double given[SUM_CHRF_ORDERS];
    double expected[SUM_CHRF_ORDERS];
    double shared[SUM_CHRF_ORDERS];
};

struct chrf_grams chrf_grams_of(struct text text);
void chrf_grams_free(struct chrf_grams *grams);

struct chrf_counts chrf_compare(const struct chrf_grams *answer,
                                const struct chrf_grams *reference);

/* From 0 to 1. */
double chrf_score(const struct chrf_counts *counts);

/* The same from each length's precision and recall, as a measure's `combine`. */
double chrf_combine(const double *ratios, double *slopes);
