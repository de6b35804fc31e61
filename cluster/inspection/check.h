/* What a job would need, and which rows would fail, found by reading its rows once. Memory stays
 * bounded. */
#pragma once

#include <stddef.h>

#include <jansson.h>

#include "base/error.h"
#include "cluster/job_input.h"

struct check_options {
    size_t max_batch;     /* 0 for the default */
    size_t shown_prompts; /* how many prompts to list, as the model will get them */
};

/* A new object with the fields of `sheaf check --json` but "defaults", or NULL if `run` would
 * refuse the job. */
json_t *check_job(struct job_input *input, const struct check_options *options,
                  struct error *error);
