/* Without VNNI, the one product of bytes saturates, so they are widened to 16 bits first. */
#include "model/backend/cpu/int8/dot_avx512.h"

enum {
    TILE_ROWS = 8,
    PANEL_VECTORS = 3,
    STEP_DEPTH = 2,
};

typedef int16_t dot_operand;

static inline dot_weights dot_load(const uint8_t *weights)
{
    return _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)weights));
}

static inline i32x16 dot_add(i32x16 sums, dot_weights weights, const dot_operand *values)
{
    return sums + (i32x16)_mm512_madd_epi16(weights, dot_broadcast(values));
}

#define KERNEL_TABLE int8_kernels_avx512
#include "model/backend/cpu/int8/product.h"
