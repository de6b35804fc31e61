/* What a job needs and which rows will fail, from one pass over its rows in bounded memory. */
#pragma once

#include <stddef.h>

#include <jansson.h>

#include "base/error.h"
#include "cluster/job_input.h"

struct check_options {
    size_t max_batch;     /* 0 for the default */
    size_t threads;       /* of each worker */
    size_t shown_prompts; /* how many prompts to list, as the model will get them */
};

/* A new object with the fields of `sheaf check --json` but "defaults", or NULL if `run` would
 * refuse the job. */
json_t *check_job(struct job_input *input, const struct check_options *options,
                  struct error *error);
