/* Matrix products over packed panels. The including file chooses the vector operations and the
 * register tile: TILE_ROWS rows, at most 8, by PANEL_VECTORS vectors.
 *
 * Every output is one chain of fused multiply-adds along the depth, in order, from zero. Tiles,
 * slices and threads only decide when each link is computed, so they cannot change a bit. */
#pragma once

#include "base/bounds.h"
#include "base/simd/exp.h"
#include "model/backend/cpu/kernels.h"

enum {
    PANEL_COLUMNS = PANEL_VECTORS * SIMD_WIDTH,
    CACHE_LINE_BYTES = 64,

    /* A panel is taken in slices at most this deep, so that one slice and the next, which is
     * being prefetched, both stay in the second-level cache. */
    SLICE_DEPTH = 1024,
};

/* One tile's pass over one slice. */
struct tile {
    size_t first_row;
    size_t first_k;
    size_t end_k;
    float *partial; /* [rows][PANEL_COLUMNS] sums, carried from slice to slice */

    /* Its share of the next slice to fetch, a few bytes for each step along the depth. */
    const char *prefetch;
    size_t prefetch_step;
};

/* x · sigmoid(2u) equals the usual x / 2 · (1 + tanh u), with u = √(2/π) (x + 0.044715 x³). */
static inline f32x16 gelu(f32x16 x)
{
    const float linear = -1.5957691216057308F;
    f32x16 factor = simd_fma(simd_mul(x, x), simd_splat(linear * 0.044715F), simd_splat(linear));
    return simd_div(x, simd_add(simd_splat(1.0F), simd_exp(simd_mul(x, factor))));
}

static inline f32x16 add_bias(const struct product *product, size_t column, size_t count, f32x16 y)
{
    if (product->bias == NULL) {
        return y;
    }
    return simd_add(y, simd_load_first(product->bias + column, count, 0.0F));
}

/* Writes finished sums, [rows][PANEL_COLUMNS], to the output. */
static void store_rows(const struct product *product, size_t first_row, size_t rows,
                       const float *sums)
{
    for (size_t column = 0; column < product->columns; column += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, product->columns - column);

        for (size_t row = 0; row < rows; row++) {
            float *out = product->out + (first_row + row) * product->out_stride + column;
            f32x16 y = simd_load(sums + row * PANEL_COLUMNS + column);

            y = add_bias(product, column, count, y);
            if (product->ending == LINEAR_ADD) {
                y = simd_add(y, simd_load_first(out, count, 0.0F));
            } else if (product->ending == LINEAR_GELU) {
                y = gelu(y);
            }
            simd_store_first(out, count, y);
        }
    }
}

/* Inlined with a constant `rows`, so that the loops over it unroll and the sums get registers. */
static inline __attribute__((always_inline)) void
accumulate_rows(const struct product *product, const struct tile *tile, const size_t rows)
{
    f32x16 sums[TILE_ROWS][PANEL_VECTORS];

#pragma GCC unroll 8
    for (size_t row = 0; row < rows; row++) {
#pragma GCC unroll 4
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            const float *partial = tile->partial + row * PANEL_COLUMNS + v * SIMD_WIDTH;
            sums[row][v] = tile->first_k == 0 ? simd_splat(0.0F) : simd_load(partial);
        }
    }

    const size_t stride = product->in_stride;
    const float *in = product->in + tile->first_row * stride + tile->first_k;
    const float *weights = product->panel + tile->first_k * PANEL_COLUMNS;
    const float *end = product->panel + tile->end_k * PANEL_COLUMNS;
    const char *prefetch = tile->prefetch;

    for (; weights < end; weights += PANEL_COLUMNS, in++) {
        __builtin_prefetch(prefetch, 0, 2);
        prefetch += tile->prefetch_step;

#pragma GCC unroll 8
        for (size_t row = 0; row < rows; row++) {
            f32x16 x = simd_splat(in[row * stride]);
#pragma GCC unroll 4
            for (size_t v = 0; v < PANEL_VECTORS; v++) {
                sums[row][v] = simd_fma(x, simd_load(weights + v * SIMD_WIDTH), sums[row][v]);
            }
        }
    }

#pragma GCC unroll 8
    for (size_t row = 0; row < rows; row++) {
#pragma GCC unroll 4
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            simd_store(tile->partial + row * PANEL_COLUMNS + v * SIMD_WIDTH, sums[row][v]);
        }
    }
}

static void accumulate(const struct product *product, const struct tile *tile, size_t rows)
{
#pragma GCC unroll 8
    for (size_t constant = 1; constant <= TILE_ROWS; constant++) {
        if (rows == constant) {
            accumulate_rows(product, tile, constant);
        }
    }
}

static void prefetch_output(const struct product *product, size_t first_row, size_t rows)
{
    for (size_t row = first_row; row < first_row + rows; row++) {
        for (size_t column = 0; column < product->columns; column += SIMD_WIDTH) {
            __builtin_prefetch(product->out + row * product->out_stride + column, 1, 2);
        }
    }
}

static void multiply_slice(const struct product *product, size_t first_k, size_t end_k,
                           float *partial)
{
    size_t tile_count = size_divide_up(product->rows, TILE_ROWS);
    size_t step_bytes = PANEL_COLUMNS * sizeof(float);
    bool is_last = end_k == product->depth;

    /* Panels lie one after another, so whatever is needed next starts where this slice ends. */
    struct tile tile = {
        .first_k = first_k,
        .end_k = end_k,
        .prefetch = (const char *)(product->panel + end_k * PANEL_COLUMNS),
        .prefetch_step = size_min(CACHE_LINE_BYTES, size_divide_up(step_bytes, tile_count)),
    };

    for (size_t i = 0; i < tile_count; i++) {
        /* Tiles of nearly equal height: a last one of a single row would wait on its own sums. */
        size_t rows = size_divide_up(product->rows - tile.first_row, tile_count - i);
        tile.partial = partial + tile.first_row * PANEL_COLUMNS;

        if (is_last) {
            prefetch_output(product, tile.first_row, rows);
        }
        accumulate(product, &tile, rows);
        if (is_last) {
            store_rows(product, tile.first_row, rows, tile.partial);
        }

        tile.first_row += rows;
        tile.prefetch += tile.prefetch_step * (end_k - first_k);
    }
}

static void multiply(const struct product *product)
{
    _Alignas(CACHE_LINE_BYTES) float partial[PRODUCT_MAX_ROWS * PANEL_COLUMNS];

    size_t slice_count = size_divide_up(product->depth, SLICE_DEPTH);
    size_t slice_depth = size_divide_up(product->depth, slice_count);
    for (size_t k = 0; k < product->depth; k += slice_depth) {
        multiply_slice(product, k, size_min(k + slice_depth, product->depth), partial);
    }
}

static void end_product(const struct product *product)
{
    for (size_t row = 0; row < product->rows; row++) {
        float *out = product->out + row * product->out_stride;

        for (size_t column = 0; column < product->columns; column += SIMD_WIDTH) {
            size_t count = size_min(SIMD_WIDTH, product->columns - column);
            f32x16 y = add_bias(product, column, count, simd_load_first(out + column, count, 0.0F));
            simd_store_first(out + column, count, product->ending == LINEAR_GELU ? gelu(y) : y);
        }
    }
}
