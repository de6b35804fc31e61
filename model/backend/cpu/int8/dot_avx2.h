/* The integer vectors that the two AVX2 kernels have in common, as pairs of registers. */
#pragma once

#include <string.h>

#include "base/simd/avx2.h"

/* Not __m256i, for the reason in dot_avx512.h. */
typedef int32_t i32x8 __attribute__((vector_size(32)));

typedef struct {
    i32x8 low;
    i32x8 high;
} i32x16;

typedef struct {
    __m256i low;
    __m256i high;
} dot_weights;

static inline i32x16 dot_splat(int32_t value)
{
    i32x8 half = (i32x8)_mm256_set1_epi32(value);
    return (i32x16){half, half};
}

/* One step's activations, which fill four bytes, in every column. AMD processors broadcast a
 * float while loading it, but an integer with one more operation. */
static inline __m256i dot_broadcast(const void *values)
{
    float bits;
    memcpy(&bits, values, sizeof bits);
    return _mm256_castps_si256(_mm256_set1_ps(bits));
}

static inline f32x16 dot_floats(i32x16 sums)
{
    return (f32x16){_mm256_cvtepi32_ps((__m256i)sums.low), _mm256_cvtepi32_ps((__m256i)sums.high)};
}
