#include "base/simd/portable.h"

#include "decoding/kernels/table.h"

const struct score_kernels score_kernels_portable = SCORE_KERNEL_TABLE;
