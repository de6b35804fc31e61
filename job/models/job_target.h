/* Seals the model that generates, and any adapter that the whole job has. */
#pragma once

#include <stdbool.h>

#include "job/models/sealed_model.h"
#include "job/spec.h"

/* Where `model` names an adapter, the target is its base, and the seal has `model_is_adapter`. */
bool job_target_seal(const struct role_context *context, const struct job_spec *spec,
                     struct error *error);
