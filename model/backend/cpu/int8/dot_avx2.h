/* The integer vectors that the two AVX2 kernels have in common, as pairs of registers. */
#pragma once

#include <string.h>

#include "base/simd/avx2.h"

/* Not __m256i, for the reason in dot_avx512.h. */
typedef uint32_t i32x8 __attribute__((vector_size(32)));

typedef struct {
    i32x8 low;
    i32x8 high;
} i32x16;

static inline i32x16 dot_load_sums(const int32_t *from)
{
    const __m256i *halves = (const __m256i *)from;
    return (i32x16){(i32x8)_mm256_loadu_si256(halves), (i32x8)_mm256_loadu_si256(halves + 1)};
}

static inline void dot_store_sums(int32_t *to, i32x16 sums)
{
    _mm256_storeu_si256((__m256i *)to, (__m256i)sums.low);
    _mm256_storeu_si256((__m256i *)to + 1, (__m256i)sums.high);
}

/* Four bytes in every column. AMD processors broadcast a
 * float while loading it, but an integer with one more operation. */
static inline __m256i dot_broadcast(const void *bytes)
{
    float bits;
    memcpy(&bits, bytes, sizeof bits);
    return _mm256_castps_si256(_mm256_set1_ps(bits));
}
