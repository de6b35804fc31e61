#include "model/backend/cpu/int8/dot_avx512.h"

enum {
    TILE_ROWS = 8,
    PANEL_VECTORS = 3,
    STEP_DEPTH = 4,
};

typedef int8_t dot_operand;

static inline dot_weights dot_load(const uint8_t *weights)
{
    return _mm512_loadu_si512(weights);
}

static inline i32x16 dot_add(i32x16 sums, dot_weights weights, const dot_operand *values)
{
    return (i32x16)_mm512_dpbusd_epi32((__m512i)sums, weights, dot_broadcast(values));
}

#define KERNEL_TABLE int8_kernels_avx512vnni
#include "model/backend/cpu/int8/product.h"
