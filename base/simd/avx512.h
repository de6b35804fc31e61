/* Vectors of 16 floats on AVX-512. portable.h says what each operation means. */
#pragma once

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

#include "base/simd/fold_x86.h"

enum {
    SIMD_WIDTH = 16
};

typedef __m512 f32x16;

static inline __mmask16 simd_first_mask(size_t count)
{
    return (__mmask16)((1U << count) - 1);
}

static inline f32x16 simd_splat(float value)
{
    return _mm512_set1_ps(value);
}

static inline f32x16 simd_load(const float *from)
{
    return _mm512_loadu_ps(from);
}

static inline f32x16 simd_load_first(const float *from, size_t count, float fill)
{
    return _mm512_mask_loadu_ps(simd_splat(fill), simd_first_mask(count), from);
}

static inline void simd_store(float *to, f32x16 a)
{
    _mm512_storeu_ps(to, a);
}

static inline void simd_store_first(float *to, size_t count, f32x16 a)
{
    _mm512_mask_storeu_ps(to, simd_first_mask(count), a);
}

static inline f32x16 simd_add(f32x16 a, f32x16 b)
{
    return _mm512_add_ps(a, b);
}

static inline f32x16 simd_sub(f32x16 a, f32x16 b)
{
    return _mm512_sub_ps(a, b);
}

static inline f32x16 simd_mul(f32x16 a, f32x16 b)
{
    return _mm512_mul_ps(a, b);
}

static inline f32x16 simd_div(f32x16 a, f32x16 b)
{
    return _mm512_div_ps(a, b);
}

static inline f32x16 simd_max(f32x16 a, f32x16 b)
{
    return _mm512_max_ps(a, b);
}

static inline f32x16 simd_min(f32x16 a, f32x16 b)
{
    return _mm512_min_ps(a, b);
}

static inline f32x16 simd_fma(f32x16 a, f32x16 b, f32x16 c)
{
    return _mm512_fmadd_ps(a, b, c);
}

static inline f32x16 simd_select_less(f32x16 a, f32x16 b, f32x16 yes, f32x16 no)
{
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}

static inline f32x16 simd_exponent_from_low_bits(f32x16 a)
{
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a), 23));
}

static inline float simd_sum(f32x16 a)
{
    return fold_sum(_mm512_castps512_ps256(a), _mm512_extractf32x8_ps(a, 1));
}

static inline float simd_largest(f32x16 a)
{
    return fold_largest(_mm512_castps512_ps256(a), _mm512_extractf32x8_ps(a, 1));
}
