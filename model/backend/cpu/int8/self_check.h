/* A check of a matrix unit before it is trusted. */
#pragma once

#include "model/backend/cpu/int8/kernels.h"

/* Whether the kernels' sums of extreme and of arbitrary bytes are those of plain C. */
bool int8_self_check(const struct int8_kernels *kernels);
