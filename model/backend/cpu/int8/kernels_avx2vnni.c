#include "model/backend/cpu/int8/dot_avx2.h"

enum {
    TILE_ROWS = 6,
    PANEL_VECTORS = 1,
    STEP_DEPTH = 4,
};

typedef int8_t dot_operand;

static inline dot_weights dot_load(const uint8_t *weights)
{
    const __m256i *halves = (const __m256i *)weights;
    return (dot_weights){_mm256_loadu_si256(halves), _mm256_loadu_si256(halves + 1)};
}

static inline i32x16 dot_add(i32x16 sums, dot_weights weights, const dot_operand *values)
{
    __m256i x = dot_broadcast(values);
    return (i32x16){(i32x8)_mm256_dpbusd_avx_epi32((__m256i)sums.low, weights.low, x),
                    (i32x8)_mm256_dpbusd_avx_epi32((__m256i)sums.high, weights.high, x)};
}

#define KERNEL_TABLE int8_kernels_avx2vnni
#include "model/backend/cpu/int8/product.h"
