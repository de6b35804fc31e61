#include "base/simd/neon.h"

#include "decoding/kernels/table.h"

const struct score_kernels score_kernels_neon = SCORE_KERNEL_TABLE;
