/* The kernels of kernels.h that compare hidden states. */
#pragma once

#include "decoding/kernels/passes.h"

static float dot(const float *a, const float *b, size_t count)
{
    /* Independent sums, so that none waits for the one before. */
    f32x16 even = simd_splat(0);
    f32x16 odd = simd_splat(0);
    const size_t pair = 2 * (size_t)SIMD_WIDTH;

    size_t i = 0;
    for (; i + pair <= count; i += pair) {
        even = simd_fma(simd_load(a + i), simd_load(b + i), even);
        odd = simd_fma(simd_load(a + i + SIMD_WIDTH), simd_load(b + i + SIMD_WIDTH), odd);
    }
    for (; i < count; i += SIMD_WIDTH) {
        size_t rest = count - i < SIMD_WIDTH ? count - i : SIMD_WIDTH;
        even = simd_fma(simd_load_first(a + i, rest, 0), simd_load_first(b + i, rest, 0), even);
    }
    return simd_sum(simd_add(even, odd));
}
