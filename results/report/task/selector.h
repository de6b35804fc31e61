/* Ways to pick one of a prompt's samples. */
#pragma once

#include <stddef.h>

#include "results/report/task/sample.h"

struct selector {
    const char *name;
    size_t most_samples; /* 0 for any number */

    /* Fills in how good each sample is; NaN if that is unknown. */
    void (*rate)(const struct samples *samples, double *ratings);
};

extern const struct selector selector_vote;
extern const struct selector selector_score;
extern const struct selector selector_judge;

/* NULL past the last. */
const struct selector *selector_at(size_t index);

/* The best of the samples that have an answer, or else of those that come nearest to one. Of
 * equals, it is the first. There must be a sample. */
const struct sample *selector_pick(const struct selector *selector, const struct samples *samples);
