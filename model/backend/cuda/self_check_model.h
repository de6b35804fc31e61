/* A one-layer network of made-up weights that uses every operation of a backend, a step at a time.
 * Any two backends given the same shape compute the same numbers, to within their rounding. */
#pragma once

#include "model/backend/backend.h"

enum {
    SELF_CHECK_STEPS = 9
};

struct self_check_model;

/* Borrows a backend that has nothing loaded, and takes the size and grouping of heads from `like`.
 * Release it with free(). */
struct self_check_model *self_check_model_load(struct backend *backend,
                                               const struct attention_shape *like,
                                               struct error *error);

struct self_check_result {
    const char *name; /* of what the step tries */
    const float *values;
    size_t rows;
    size_t width;
    size_t stride;
    const struct logit_summary *summaries; /* of the last step's rows, from a device */
};

/* Each step builds on those before it. The result lasts until the next. */
bool self_check_model_run(struct self_check_model *model, size_t step,
                          struct self_check_result *out, struct error *error);
