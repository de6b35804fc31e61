/* Without VNNI, the one product of bytes saturates, so they are widened to 16 bits first. */
#include "model/backend/cpu/int8/dot_avx2.h"

enum {
    TILE_ROWS = 6,
    PANEL_VECTORS = 1,
    STEP_DEPTH = 2,
};

typedef int16_t dot_operand;

static inline dot_weights dot_load(const uint8_t *weights)
{
    const __m128i *halves = (const __m128i *)weights;
    return (dot_weights){_mm256_cvtepu8_epi16(_mm_loadu_si128(halves)),
                         _mm256_cvtepu8_epi16(_mm_loadu_si128(halves + 1))};
}

static inline i32x16 dot_add(i32x16 sums, dot_weights weights, const dot_operand *values)
{
    __m256i x = dot_broadcast(values);
    return (i32x16){sums.low + (i32x8)_mm256_madd_epi16(weights.low, x),
                    sums.high + (i32x8)_mm256_madd_epi16(weights.high, x)};
}

#define KERNEL_TABLE int8_kernels_avx2
#include "model/backend/cpu/int8/product.h"
