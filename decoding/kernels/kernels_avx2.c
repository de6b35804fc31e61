#include "base/simd/avx2.h"

#include "decoding/kernels/table.h"

const struct score_kernels score_kernels_avx2 = SCORE_KERNEL_TABLE;
