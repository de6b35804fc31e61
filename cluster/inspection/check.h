/* What running a job would come to, found by reading its rows once. Memory stays bounded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/error.h"
#include "cluster/job_input.h"

struct check_options {
    size_t max_batch; /* 0 for the default */
    bool retry_failed;
    size_t shown_prompts; /* of how many rows to list what the model reads */
};

/* A new object with the fields of `sheaf check --json`, or NULL if `run` would refuse the job. */
json_t *check_make(struct job_input *input, const struct check_options *options,
                   struct error *error);
