/* Seals the model that generates, and any adapter that the whole job has. */
#pragma once

#include <jansson.h>

#include "job/models/sealed_model.h"
#include "job/spec.h"

/* Returns a new object of the job's settings, or NULL. Where `model` names an adapter, the target
 * is its base, and those settings have the adapter, unless the job sweeps that. */
json_t *job_target_seal(const struct role_context *context, const struct job_spec *spec,
                        struct error *error);
