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

static inline __m256 simd_half_load_bf16(const uint16_t *from)
{
    __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)from));
    return _mm256_castsi256_ps(_mm256_slli_epi32(words, 16));
}

static inline f32x16 simd_load_bf16(const uint16_t *from)
{
    return (f32x16){simd_half_load_bf16(from), simd_half_load_bf16(from + 8)};
}

static inline f32x16 simd_load_f16(const uint16_t *from)
{
    const __m128i *halves = (const __m128i *)from;
    return (f32x16){_mm256_cvtph_ps(_mm_loadu_si128(halves)),
                    _mm256_cvtph_ps(_mm_loadu_si128(halves + 1))};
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

static inline f32x16 simd_floor(f32x16 a)
{
    return (f32x16){_mm256_floor_ps(a.low), _mm256_floor_ps(a.high)};
}

static inline f32x16 simd_fraction(f32x16 a)
{
    return simd_sub(a, simd_floor(a));
}

static inline f32x16 simd_scale(f32x16 a, f32x16 exponent)
{
    f32x16 shifted = simd_add(simd_floor(exponent), simd_splat(0x1.8p23F + 127.0F));
    return simd_mul(a, simd_exponent_from_low_bits(shifted));
}

static inline __m256 simd_half_hadamard(__m256 a)
{
    a = _mm256_fmadd_ps(a, _mm256_setr_ps(1, -1, 1, -1, 1, -1, 1, -1),
                        _mm256_permute_ps(a, _MM_SHUFFLE(2, 3, 0, 1)));
    a = _mm256_fmadd_ps(a, _mm256_setr_ps(1, 1, -1, -1, 1, 1, -1, -1),
                        _mm256_permute_ps(a, _MM_SHUFFLE(1, 0, 3, 2)));
    return _mm256_fmadd_ps(a, _mm256_setr_ps(1, 1, 1, 1, -1, -1, -1, -1),
                           _mm256_permute2f128_ps(a, a, 1));
}

static inline f32x16 simd_hadamard(f32x16 a)
{
    __m256 low = simd_half_hadamard(a.low);
    __m256 high = simd_half_hadamard(a.high);
    return (f32x16){_mm256_add_ps(low, high), _mm256_sub_ps(low, high)};
}

static inline f32x16 simd_load_integers(const int32_t *from)
{
    const __m256i *halves = (const __m256i *)from;
    return (f32x16){_mm256_cvtepi32_ps(_mm256_loadu_si256(halves)),
                    _mm256_cvtepi32_ps(_mm256_loadu_si256(halves + 1))};
}

static inline __m256i simd_pack_words(f32x16 a)
{
    return _mm256_packs_epi32(_mm256_cvtps_epi32(a.low), _mm256_cvtps_epi32(a.high));
}

static inline void simd_store_bytes(uint8_t *to, const f32x16 *four)
{
    /* Packing works within each half of a register. */
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    __m256i low = _mm256_packus_epi16(simd_pack_words(four[0]), simd_pack_words(four[1]));
    __m256i high = _mm256_packus_epi16(simd_pack_words(four[2]), simd_pack_words(four[3]));
    _mm256_storeu_si256((__m256i *)to, _mm256_permutevar8x32_epi32(low, order));
    _mm256_storeu_si256((__m256i *)to + 1, _mm256_permutevar8x32_epi32(high, order));
}

static inline float simd_sum(f32x16 a)
{
    return fold_sum(a.low, a.high);
}

static inline float simd_largest(f32x16 a)
{
    return fold_largest(a.low, a.high);
}

static inline uint32_t simd_less_mask(f32x16 a, f32x16 b)
{
    int low = _mm256_movemask_ps(_mm256_cmp_ps(a.low, b.low, _CMP_LT_OQ));
    int high = _mm256_movemask_ps(_mm256_cmp_ps(a.high, b.high, _CMP_LT_OQ));
    return (uint32_t)(low | high << 8);
}

static inline size_t simd_store_selected_quarter(float *to, uint32_t mask, __m128 quarter)
{
    /* For each mask of four bits, the places of those that are set. */
    static const int32_t places[16][4] = {
        {0}, {0},    {1},    {0, 1},    {2},    {0, 2},    {1, 2},    {0, 1, 2},
        {3}, {0, 3}, {1, 3}, {0, 1, 3}, {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3},
    };
    __m128i order = _mm_loadu_si128((const __m128i *)places[mask & 15]);
    _mm_storeu_ps(to, _mm_permutevar_ps(quarter, order));
    return (size_t)__builtin_popcount(mask & 15);
}

static inline size_t simd_store_selected(float *to, uint32_t mask, f32x16 a)
{
    size_t count = simd_store_selected_quarter(to, mask, _mm256_castps256_ps128(a.low));
    count += simd_store_selected_quarter(to + count, mask >> 4, _mm256_extractf128_ps(a.low, 1));
    count += simd_store_selected_quarter(to + count, mask >> 8, _mm256_castps256_ps128(a.high));
    count += simd_store_selected_quarter(to + count, mask >> 12, _mm256_extractf128_ps(a.high, 1));
    return count;
}

typedef __m256i fixed_sum;

static inline fixed_sum simd_fixed_zero(void)
{
    return _mm256_setzero_si256();
}

static inline __m256i simd_fixed_units(__m256 half)
{
    const __m256d shifter = _mm256_set1_pd(0x1p12);
    __m256d low = _mm256_add_pd(_mm256_cvtps_pd(_mm256_castps256_ps128(half)), shifter);
    __m256d high = _mm256_add_pd(_mm256_cvtps_pd(_mm256_extractf128_ps(half, 1)), shifter);
    return _mm256_add_epi64(_mm256_castpd_si256(_mm256_xor_pd(low, shifter)),
                            _mm256_castpd_si256(_mm256_xor_pd(high, shifter)));
}

static inline fixed_sum simd_fixed_add(fixed_sum sum, f32x16 a)
{
    __m256i units = _mm256_add_epi64(simd_fixed_units(a.low), simd_fixed_units(a.high));
    return _mm256_add_epi64(sum, units);
}

static inline uint64_t simd_fixed_total(fixed_sum sum)
{
    __m128i two = _mm_add_epi64(_mm256_castsi256_si128(sum), _mm256_extracti128_si256(sum, 1));
    return (uint64_t)_mm_cvtsi128_si64(two) + (uint64_t)_mm_extract_epi64(two, 1);
}

typedef struct {
    __m256i low;
    __m256i high;
} u32x16;

static inline u32x16 simd_words_splat(uint32_t value)
{
    __m256i half = _mm256_set1_epi32((int)value);
    return (u32x16){half, half};
}

static inline u32x16 simd_words_from(uint32_t first)
{
    __m256i index = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    __m256i low = _mm256_add_epi32(_mm256_set1_epi32((int)first), index);
    return (u32x16){low, _mm256_add_epi32(low, _mm256_set1_epi32(8))};
}

static inline void simd_words_store(uint32_t *to, u32x16 a)
{
    _mm256_storeu_si256((__m256i *)to, a.low);
    _mm256_storeu_si256((__m256i *)(to + 8), a.high);
}

static inline u32x16 simd_words_xor(u32x16 a, u32x16 b)
{
    return (u32x16){_mm256_xor_si256(a.low, b.low), _mm256_xor_si256(a.high, b.high)};
}

static inline void simd_words_multiply_half(__m256i a, __m256i factor, __m256i *high, __m256i *low)
{
    __m256i even = _mm256_mul_epu32(a, factor);
    __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(a, 32), factor);
    *high = _mm256_blend_epi32(_mm256_srli_epi64(even, 32), odd, 0xAA);
    *low = _mm256_blend_epi32(even, _mm256_slli_epi64(odd, 32), 0xAA);
}

static inline void simd_words_multiply(u32x16 a, uint32_t factor, u32x16 *high, u32x16 *low)
{
    __m256i factors = _mm256_set1_epi32((int)factor);
    simd_words_multiply_half(a.low, factors, &high->low, &low->low);
    simd_words_multiply_half(a.high, factors, &high->high, &low->high);
}

static inline f32x16 simd_words_halved(u32x16 a)
{
    return (f32x16){_mm256_cvtepi32_ps(_mm256_srli_epi32(a.low, 1)),
                    _mm256_cvtepi32_ps(_mm256_srli_epi32(a.high, 1))};
}

static inline f32x16 simd_bits_as_number(f32x16 a)
{
    return (f32x16){_mm256_cvtepi32_ps(_mm256_castps_si256(a.low)),
                    _mm256_cvtepi32_ps(_mm256_castps_si256(a.high))};
}

static inline u32x16 simd_words_load(const uint32_t *from)
{
    const __m256i *halves = (const __m256i *)from;
    return (u32x16){_mm256_loadu_si256(halves), _mm256_loadu_si256(halves + 1)};
}

static inline u32x16 simd_words_load_bytes(const uint8_t *from)
{
    return (u32x16){_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from)),
                    _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(from + 8)))};
}

static inline u32x16 simd_words_and(u32x16 a, u32x16 b)
{
    return (u32x16){_mm256_and_si256(a.low, b.low), _mm256_and_si256(a.high, b.high)};
}

static inline u32x16 simd_words_or(u32x16 a, u32x16 b)
{
    return (u32x16){_mm256_or_si256(a.low, b.low), _mm256_or_si256(a.high, b.high)};
}

static inline u32x16 simd_words_and_or(u32x16 a, u32x16 b, u32x16 c)
{
    return simd_words_or(simd_words_and(a, b), c);
}

static inline u32x16 simd_words_shift_left(u32x16 a, unsigned count)
{
    return (u32x16){_mm256_slli_epi32(a.low, (int)count), _mm256_slli_epi32(a.high, (int)count)};
}

static inline u32x16 simd_words_shift_right(u32x16 a, unsigned count)
{
    return (u32x16){_mm256_srli_epi32(a.low, (int)count), _mm256_srli_epi32(a.high, (int)count)};
}

static inline f32x16 simd_words_as_floats(u32x16 a)
{
    return (f32x16){_mm256_castsi256_ps(a.low), _mm256_castsi256_ps(a.high)};
}

static inline u32x16 simd_floats_as_words(f32x16 a)
{
    return (u32x16){_mm256_castps_si256(a.low), _mm256_castps_si256(a.high)};
}

static inline __m256 simd_half_look_up(f32x16 table, __m256i index)
{
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(table.low, index),
                            _mm256_permutevar8x32_ps(table.high, index),
                            _mm256_castsi256_ps(_mm256_slli_epi32(index, 28)));
}

static inline f32x16 simd_look_up(f32x16 table, u32x16 index)
{
    return (f32x16){simd_half_look_up(table, index.low), simd_half_look_up(table, index.high)};
}
