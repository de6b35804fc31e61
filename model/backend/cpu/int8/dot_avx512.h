/* The integer vectors that the two AVX-512 kernels have in common. */
#pragma once

#include <string.h>

#include "base/simd/avx512.h"

/* Given __m512i, whose elements are 64 bits wide, GCC 12 keeps each sum in two registers. */
typedef int32_t i32x16 __attribute__((vector_size(64)));
typedef __m512i dot_weights;

static inline i32x16 dot_splat(int32_t value)
{
    return (i32x16)_mm512_set1_epi32(value);
}

/* One step's activations, which fill four bytes, in every column. */
static inline __m512i dot_broadcast(const void *values)
{
    int32_t bits;
    memcpy(&bits, values, sizeof bits);
    return _mm512_set1_epi32(bits);
}

static inline f32x16 dot_floats(i32x16 sums)
{
    return _mm512_cvtepi32_ps((__m512i)sums);
}
