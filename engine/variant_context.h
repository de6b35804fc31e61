/* What items are decoded with under each variant of a job's seal. */
#pragma once

#include <stddef.h>

#include "grammar/matcher_pool.h"
#include "job/models/models.h"

struct variant_context {
    const struct job_models *models;
    struct matcher_pool *matchers; /* of those models' vocabulary */
    struct matcher_pool *call_matchers;
};

/* One for each variant. The models must outlive them. */
struct variant_context *variant_contexts_create(const struct job_models *models);

/* Accepts NULL. */
void variant_contexts_free(struct variant_context *contexts);
