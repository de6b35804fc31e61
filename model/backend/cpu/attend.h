/* Attention on the CPU: an operation of backend.h. */
#pragma once

#include "model/backend/backend.h"

void cpu_attend(struct backend *backend, const struct attention *attention, struct activations *qkv,
                struct activations *out);
