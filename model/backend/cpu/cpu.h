/* The CPU backends. They differ only in their multiplier and their attention. All else is shared,
 * and spreads the kernels of kernels/kernels.h over threads. */
#pragma once

#include "model/backend/cpu/cache.h"
#include "model/backend/cpu/matrix.h"

struct backend *cpu_open(const struct backend_options *options, struct cpu_multiplier multiplier,
                         const struct attention_kernels *attention);
