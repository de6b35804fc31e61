/* Vectors of 16 floats on AVX2, as pairs of registers. portable.h says what each operation means.
 */
#pragma once

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

#include "base/simd/fold_x86.h"

enum {
    SIMD_WIDTH = 16
};

typedef struct {
    __m256 low;
    __m256 high;
} f32x16;

/* Selects those of the eight elements from `start` that lie before `count`. */
static inline __m256i simd_half_mask(size_t count, int start)
{
    __m256i index = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count - start), index);
}

static inline f32x16 simd_splat(float value)
{
    __m256 half = _mm256_set1_ps(value);
    return (f32x16){half, half};
}

static inline f32x16 simd_load(const float *from)
{
    return (f32x16){_mm256_loadu_ps(from), _mm256_loadu_ps(from + 8)};
}

static inline f32x16 simd_load_first(const float *from, size_t count, float fill)
{
    if (count == SIMD_WIDTH) {
        return simd_load(from);
    }

    __m256 rest = _mm256_set1_ps(fill);
    __m256i low = simd_half_mask(count, 0);
    __m256i high = simd_half_mask(count, 8);
    return (f32x16){
        _mm256_blendv_ps(rest, _mm256_maskload_ps(from, low), _mm256_castsi256_ps(low)),
        _mm256_blendv_ps(rest, _mm256_maskload_ps(from + 8, high), _mm256_castsi256_ps(high)),
    };
}

static inline void simd_store(float *to, f32x16 a)
{
    _mm256_storeu_ps(to, a.low);
    _mm256_storeu_ps(to + 8, a.high);
}

static inline void simd_store_first(float *to, size_t count, f32x16 a)
{
    /* Masked stores are very slow on AMD processors. */
    if (count == SIMD_WIDTH) {
        simd_store(to, a);
        return;
    }

    _mm256_maskstore_ps(to, simd_half_mask(count, 0), a.low);
    _mm256_maskstore_ps(to + 8, simd_half_mask(count, 8), a.high);
}

static inline f32x16 simd_add(f32x16 a, f32x16 b)
{
    return (f32x16){_mm256_add_ps(a.low, b.low), _mm256_add_ps(a.high, b.high)};
}

static inline f32x16 simd_sub(f32x16 a, f32x16 b)
{
    return (f32x16){_mm256_sub_ps(a.low, b.low), _mm256_sub_ps(a.high, b.high)};
}

static inline f32x16 simd_mul(f32x16 a, f32x16 b)
{
    return (f32x16){_mm256_mul_ps(a.low, b.low), _mm256_mul_ps(a.high, b.high)};
}

static inline f32x16 simd_div(f32x16 a, f32x16 b)
{
    return (f32x16){_mm256_div_ps(a.low, b.low), _mm256_div_ps(a.high, b.high)};
}

static inline f32x16 simd_max(f32x16 a, f32x16 b)
{
    return (f32x16){_mm256_max_ps(a.low, b.low), _mm256_max_ps(a.high, b.high)};
}

static inline f32x16 simd_min(f32x16 a, f32x16 b)
{
    return (f32x16){_mm256_min_ps(a.low, b.low), _mm256_min_ps(a.high, b.high)};
}

static inline f32x16 simd_fma(f32x16 a, f32x16 b, f32x16 c)
{
    return (f32x16){_mm256_fmadd_ps(a.low, b.low, c.low), _mm256_fmadd_ps(a.high, b.high, c.high)};
}

static inline f32x16 simd_select_less(f32x16 a, f32x16 b, f32x16 yes, f32x16 no)
{
    return (f32x16){_mm256_blendv_ps(no.low, yes.low, _mm256_cmp_ps(a.low, b.low, _CMP_LT_OQ)),
                    _mm256_blendv_ps(no.high, yes.high, _mm256_cmp_ps(a.high, b.high, _CMP_LT_OQ))};
}

static inline f32x16 simd_exponent_from_low_bits(f32x16 a)
{
    return (f32x16){_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a.low), 23)),
                    _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a.high), 23))};
}

static inline float simd_sum(f32x16 a)
{
    return fold_sum(a.low, a.high);
}

static inline float simd_largest(f32x16 a)
{
    return fold_largest(a.low, a.high);
}
