/* Products with the narrow factors of adapters, for which a panel would be mostly padding. The
 * including file chooses the vector operations and TILE_ROWS.
 *
 * As in product.h, every output is one chain of fused multiply-adds along the depth, from zero. */
#pragma once

#include "base/bounds.h"
#include "model/backend/cpu/kernels/kernels.h"

enum {
    /* With many adapters in a pass, each weight is used a few times, and comes from memory. */
    STRIP_PREFETCH_BYTES = 4096,
};

/* Inlined with a constant `rows` and `type`, so that the sums get registers. */
static inline __attribute__((always_inline)) void
multiply_strip_tile(const struct strip_product *product, size_t first_row, const size_t rows,
                    const enum tensor_type type)
{
    const size_t step_bytes = STRIP_COLUMNS * (type == TENSOR_F32 ? 4 : 2);
    const size_t stride = product->in_stride;
    const float *first = product->in + first_row * stride;
    const float *end = first + product->depth;
    const char *weights = product->weights;

    for (size_t strip = 0; strip < product->strip_count; strip++) {
        f32x16 sums[TILE_ROWS];
#pragma GCC unroll 8
        for (size_t row = 0; row < rows; row++) {
            sums[row] = simd_splat(0.0F);
        }

        for (const float *in = first; in < end; in++, weights += step_bytes) {
            __builtin_prefetch(weights + STRIP_PREFETCH_BYTES, 0, 2);
            f32x16 step = type == TENSOR_F32 ? simd_load((const float *)weights)
                                             : simd_load_bf16((const uint16_t *)weights);
#pragma GCC unroll 8
            for (size_t row = 0; row < rows; row++) {
                sums[row] = simd_fma(simd_splat(in[row * stride]), step, sums[row]);
            }
        }

        float *out = product->out + first_row * product->out_stride + strip * STRIP_COLUMNS;
#pragma GCC unroll 8
        for (size_t row = 0; row < rows; row++) {
            simd_store(out + row * product->out_stride, sums[row]);
        }
    }
}

static void multiply_strips(const struct strip_product *product)
{
    for (size_t first = 0; first < product->rows; first += TILE_ROWS) {
        size_t rows = size_min(TILE_ROWS, product->rows - first);

#pragma GCC unroll 8
        for (size_t constant = 1; constant <= TILE_ROWS; constant++) {
            if (rows == constant && product->type == TENSOR_F32) {
                multiply_strip_tile(product, first, constant, TENSOR_F32);
            } else if (rows == constant) {
                multiply_strip_tile(product, first, constant, TENSOR_BF16);
            }
        }
    }
}
