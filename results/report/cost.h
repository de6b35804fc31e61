/* What a point's results cost in tokens. A run is one row under one seed, with all its samples. */
#pragma once

#include <stdint.h>

#include "sheaf.pb-c.h"

/* Zero-initialised is empty. */
struct cost {
    uint64_t runs;
    uint64_t prompt_tokens; /* once for a run, since its samples share them */
    uint64_t completion_tokens;

    /* Of the latest run. */
    uint64_t index;
    uint32_t point_id;
};

/* A run's results come together. Failed ones do not count. */
void cost_add(struct cost *cost, const Sheaf__Result *result);

/* The means for a run; NaN if there is none. */
double cost_prompt_tokens(const struct cost *cost);
double cost_completion_tokens(const struct cost *cost);
