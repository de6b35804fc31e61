/* What running a job would come to, found by reading its rows once. Memory stays bounded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/error.h"
#include "job/prompts.h"
#include "job/spec.h"

struct forecast_options {
    size_t max_batch; /* 0 for the default */
    bool retry_failed;
    struct prompt_listener listener;
};

/* A new object with the fields of `sheaf check --json`, or NULL if `run` would refuse the job. */
json_t *forecast_make(const struct job_spec *spec, const struct forecast_options *options,
                      struct error *error);
