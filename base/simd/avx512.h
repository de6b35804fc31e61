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

static inline f32x16 simd_load_bf16(const uint16_t *from)
{
    __m512i words = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)from));
    return _mm512_castsi512_ps(_mm512_slli_epi32(words, 16));
}

static inline f32x16 simd_load_f16(const uint16_t *from)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from));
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

static inline f32x16 simd_fraction(f32x16 a)
{
    return _mm512_reduce_ps(a, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

static inline f32x16 simd_scale(f32x16 a, f32x16 exponent)
{
    return _mm512_scalef_ps(a, exponent);
}

/* other ± a, with minus in the elements of `upper`. */
static inline f32x16 simd_butterfly(f32x16 a, f32x16 other, __mmask16 upper)
{
    return simd_fma(a, _mm512_mask_blend_ps(upper, simd_splat(1.0F), simd_splat(-1.0F)), other);
}

static inline f32x16 simd_hadamard(f32x16 a)
{
    a = simd_butterfly(a, _mm512_permute_ps(a, _MM_SHUFFLE(2, 3, 0, 1)), 0xAAAA);
    a = simd_butterfly(a, _mm512_permute_ps(a, _MM_SHUFFLE(1, 0, 3, 2)), 0xCCCC);
    a = simd_butterfly(a, _mm512_shuffle_f32x4(a, a, _MM_SHUFFLE(2, 3, 0, 1)), 0xF0F0);
    return simd_butterfly(a, _mm512_shuffle_f32x4(a, a, _MM_SHUFFLE(1, 0, 3, 2)), 0xFF00);
}

static inline f32x16 simd_load_integers(const int32_t *from)
{
    return _mm512_cvtepi32_ps(_mm512_loadu_si512(from));
}

static inline void simd_store_bytes(uint8_t *to, const f32x16 *four)
{
    __m512i low = _mm512_packs_epi32(_mm512_cvtps_epi32(four[0]), _mm512_cvtps_epi32(four[1]));
    __m512i high = _mm512_packs_epi32(_mm512_cvtps_epi32(four[2]), _mm512_cvtps_epi32(four[3]));

    /* Packing works within each quarter of a register. */
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    _mm512_storeu_si512(to, _mm512_permutexvar_epi32(order, _mm512_packus_epi16(low, high)));
}

static inline float simd_sum(f32x16 a)
{
    return fold_sum(_mm512_castps512_ps256(a), _mm512_extractf32x8_ps(a, 1));
}

static inline float simd_largest(f32x16 a)
{
    return fold_largest(_mm512_castps512_ps256(a), _mm512_extractf32x8_ps(a, 1));
}

static inline uint32_t simd_less_mask(f32x16 a, f32x16 b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

static inline size_t simd_store_selected(float *to, uint32_t mask, f32x16 a)
{
    /* Compressing straight to memory is very slow on AMD processors. */
    _mm512_storeu_ps(to, _mm512_maskz_compress_ps((__mmask16)mask, a));
    return (size_t)__builtin_popcount(mask);
}

typedef __m512i fixed_sum;

static inline fixed_sum simd_fixed_zero(void)
{
    return _mm512_setzero_si512();
}

static inline fixed_sum simd_fixed_add(fixed_sum sum, f32x16 a)
{
    f32x16 units = simd_mul(a, simd_splat(0x1p40F));
    __m512i low = _mm512_cvtps_epi64(_mm512_castps512_ps256(units));
    __m512i high = _mm512_cvtps_epi64(_mm512_extractf32x8_ps(units, 1));
    return _mm512_add_epi64(sum, _mm512_add_epi64(low, high));
}

static inline uint64_t simd_fixed_total(fixed_sum sum)
{
    return (uint64_t)_mm512_reduce_add_epi64(sum);
}

typedef __m512i u32x16;

static inline u32x16 simd_words_splat(uint32_t value)
{
    return _mm512_set1_epi32((int)value);
}

static inline u32x16 simd_words_from(uint32_t first)
{
    __m512i index = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    return _mm512_add_epi32(simd_words_splat(first), index);
}

static inline void simd_words_store(uint32_t *to, u32x16 a)
{
    _mm512_storeu_si512(to, a);
}

static inline u32x16 simd_words_xor(u32x16 a, u32x16 b)
{
    return _mm512_xor_si512(a, b);
}

static inline void simd_words_multiply(u32x16 a, uint32_t factor, u32x16 *high, u32x16 *low)
{
    __m512i even = _mm512_mul_epu32(a, simd_words_splat(factor));
    __m512i odd = _mm512_mul_epu32(_mm512_srli_epi64(a, 32), simd_words_splat(factor));
    *high = _mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_CDAB);
    *low = _mm512_mask_shuffle_epi32(even, 0xAAAA, odd, _MM_PERM_CDAB);
}

static inline f32x16 simd_words_halved(u32x16 a)
{
    return _mm512_cvtepi32_ps(_mm512_srli_epi32(a, 1));
}

static inline f32x16 simd_bits_as_number(f32x16 a)
{
    return _mm512_cvtepi32_ps(_mm512_castps_si512(a));
}

static inline u32x16 simd_words_load(const uint32_t *from)
{
    return _mm512_loadu_si512(from);
}

static inline u32x16 simd_words_load_bytes(const uint8_t *from)
{
    return _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from));
}

static inline u32x16 simd_words_and(u32x16 a, u32x16 b)
{
    return _mm512_and_si512(a, b);
}

static inline u32x16 simd_words_or(u32x16 a, u32x16 b)
{
    return _mm512_or_si512(a, b);
}

static inline u32x16 simd_words_and_or(u32x16 a, u32x16 b, u32x16 c)
{
    return _mm512_ternarylogic_epi32(a, b, c, 0xEA);
}

static inline u32x16 simd_words_shift_left(u32x16 a, unsigned count)
{
    return _mm512_slli_epi32(a, count);
}

static inline u32x16 simd_words_shift_right(u32x16 a, unsigned count)
{
    return _mm512_srli_epi32(a, count);
}

static inline f32x16 simd_words_as_floats(u32x16 a)
{
    return _mm512_castsi512_ps(a);
}

static inline u32x16 simd_floats_as_words(f32x16 a)
{
    return _mm512_castps_si512(a);
}

static inline f32x16 simd_look_up(f32x16 table, u32x16 index)
{
    return _mm512_permutexvar_ps(index, table);
}
