/* Without VNNI, the one product of bytes saturates, so even and odd bytes are widened apart. */
#include "model/backend/cpu/int8/dot_avx2.h"

enum {
    TILE_ROWS = 4,
    TILE_STRIPS = 1,
};

typedef struct {
    __m256i even[2];
    __m256i odd[2];
} dot_columns;

typedef dot_columns dot_row;

static inline void dot_load_row(dot_row *row, const uint8_t *bytes)
{
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++) {
        __m256i pairs = _mm256_loadu_si256((const __m256i *)bytes + half);
        row->even[half] = _mm256_and_si256(pairs, _mm256_set1_epi16(0xFF));
        row->odd[half] = _mm256_srli_epi16(pairs, 8);
    }
}

static inline dot_columns dot_load_columns(const int8_t *bytes)
{
    dot_columns columns;
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++) {
        __m256i pairs = _mm256_loadu_si256((const __m256i *)bytes + half);
        columns.even[half] = _mm256_srai_epi16(_mm256_slli_epi16(pairs, 8), 8);
        columns.odd[half] = _mm256_srai_epi16(pairs, 8);
    }
    return columns;
}

static inline i32x16 dot_add(i32x16 sums, dot_columns columns, const dot_row *row, size_t k)
{
    __m256i even = dot_broadcast((const char *)row->even + k);
    sums.low += (i32x8)_mm256_madd_epi16(columns.even[0], even);
    sums.high += (i32x8)_mm256_madd_epi16(columns.even[1], even);

    __m256i odd = dot_broadcast((const char *)row->odd + k);
    sums.low += (i32x8)_mm256_madd_epi16(columns.odd[0], odd);
    sums.high += (i32x8)_mm256_madd_epi16(columns.odd[1], odd);
    return sums;
}

#define KERNEL_TABLE int8_kernels_avx2
#include "model/backend/cpu/int8/vector_table.h"
