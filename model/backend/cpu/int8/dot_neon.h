/* The integer vectors that the two NEON kernels have in common, as four registers. */
#pragma once

#include "base/simd/neon.h"

typedef struct {
    int32x4_t q0, q1, q2, q3;
} i32x16;

static inline i32x16 dot_load_sums(const int32_t *from)
{
    return (i32x16){vld1q_s32(from), vld1q_s32(from + 4), vld1q_s32(from + 8),
                    vld1q_s32(from + 12)};
}

static inline void dot_store_sums(int32_t *to, i32x16 sums)
{
    vst1q_s32(to, sums.q0);
    vst1q_s32(to + 4, sums.q1);
    vst1q_s32(to + 8, sums.q2);
    vst1q_s32(to + 12, sums.q3);
}
