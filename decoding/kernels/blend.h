/* The passes of kernels.h that read two distributions, over the operations of base/simd. */
#pragma once

#include <math.h>
#include <stddef.h>

static void blend(float *scores, float weight, const float *others, float other_weight,
                  size_t padded)
{
    const f32x16 dropped = simd_splat(-INFINITY);
    const f32x16 lowest = simd_splat(-1e30F);

    for (size_t i = 0; i < padded; i += SIMD_WIDTH) {
        f32x16 score = simd_load(scores + i);
        f32x16 other = simd_max(simd_load(others + i), lowest);
        f32x16 sum = simd_fma(score, simd_splat(weight), simd_mul(other, simd_splat(other_weight)));
        simd_store(scores + i, simd_select_less(dropped, score, sum, dropped));
    }
}

static float largest_key(const float *scores, const float *keys, size_t padded)
{
    const f32x16 dropped = simd_splat(-INFINITY);

    f32x16 best = dropped;
    for (size_t i = 0; i < padded; i += SIMD_WIDTH) {
        f32x16 key = simd_select_less(dropped, simd_load(scores + i), simd_load(keys + i), dropped);
        best = simd_max(best, key);
    }
    return simd_largest(best);
}
