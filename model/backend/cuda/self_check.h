/* A device must agree with the CPU before it is given work. */
#pragma once

#include "model/backend/cuda/cuda.h"

/* Runs every operation on a small input, both on `native` and on a second backend like this one,
 * with heads of the model's size. The error names the first that differs by more than rounding. */
bool cuda_self_check(const struct cuda_backend *cuda, const struct attention_shape *shape,
                     struct error *error);
