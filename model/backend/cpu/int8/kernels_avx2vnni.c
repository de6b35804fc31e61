#include "model/backend/cpu/int8/dot_avx2.h"

enum {
    TILE_ROWS = 6,
    TILE_STRIPS = 1,
};

typedef const uint8_t *dot_row;

typedef struct {
    __m256i low;
    __m256i high;
} dot_columns;

static inline void dot_load_row(dot_row *row, const uint8_t *bytes)
{
    *row = bytes;
}

static inline dot_columns dot_load_columns(const int8_t *bytes)
{
    const __m256i *halves = (const __m256i *)bytes;
    return (dot_columns){_mm256_loadu_si256(halves), _mm256_loadu_si256(halves + 1)};
}

static inline i32x16 dot_add(i32x16 sums, dot_columns columns, const dot_row *row, size_t k)
{
    __m256i x = dot_broadcast(*row + k);
    return (i32x16){(i32x8)_mm256_dpbusd_avx_epi32((__m256i)sums.low, x, columns.low),
                    (i32x8)_mm256_dpbusd_avx_epi32((__m256i)sums.high, x, columns.high)};
}

#define KERNEL_TABLE int8_kernels_avx2vnni
#include "model/backend/cpu/int8/vector_table.h"
