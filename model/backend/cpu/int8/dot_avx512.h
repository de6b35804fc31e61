/* The integer vectors that the AVX-512 kernels have in common. */
#pragma once

#include <string.h>

#include "base/simd/avx512.h"

/* Given __m512i, whose elements are 64 bits wide, GCC 12 keeps each sum in two registers. */
typedef uint32_t i32x16 __attribute__((vector_size(64)));

static inline i32x16 dot_load_sums(const int32_t *from)
{
    return (i32x16)_mm512_loadu_si512(from);
}

static inline void dot_store_sums(int32_t *to, i32x16 sums)
{
    _mm512_storeu_si512(to, (__m512i)sums);
}

/* Four bytes in every column. */
static inline __m512i dot_broadcast(const void *bytes)
{
    int32_t bits;
    memcpy(&bits, bytes, sizeof bits);
    return _mm512_set1_epi32(bits);
}
