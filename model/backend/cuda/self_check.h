/* A device must agree with the CPU before it is given work. */
#pragma once

#include "model/backend/cuda/state.h"

/* Runs every operation on a small input with heads of the model's size, both on `native` and on a
 * newly opened `device`, which it closes. The error names the first that differs beyond rounding.
 */
bool cuda_self_check(struct backend *device, const struct attention_shape *shape,
                     struct error *error);
