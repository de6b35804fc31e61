#include "base/simd/avx512.h"

#include "decoding/kernels/table.h"

const struct score_kernels score_kernels_avx512 = SCORE_KERNEL_TABLE;
