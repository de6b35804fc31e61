/* Matrix products over packed panels. The including file chooses the vector operations and the
 * register tile: TILE_ROWS rows, at most 8, by PANEL_VECTORS vectors.
 *
 * Every output is one chain of fused multiply-adds along the depth, in order, from zero. Tiles,
 * slices and threads only decide when each link is computed, so they cannot change a bit. */
#pragma once

#include "base/bounds.h"
#include "model/backend/cpu/kernels/epilogue.h"
#include "model/backend/cpu/kernels/kernels.h"
#include "model/backend/cpu/kernels/prefetcher.h"

enum {
    PANEL_COLUMNS = PANEL_VECTORS * SIMD_WIDTH,

    /* A panel is taken in slices at most this deep, so that one slice and the next, which is
     * being prefetched, both stay in the second-level cache. */
    SLICE_DEPTH = 1024,

    /* The prefetcher takes a step for this much of the depth. */
    PREFETCH_DEPTH = 16,

    /* Up to this many tiles widen 16-bit weights as they go; of more, the first leaves a copy. */
    MOST_WIDENING_TILES = 3,
};

/* One tile's pass over one slice. */
struct product_tile {
    size_t first_row;
    size_t first_k;
    size_t end_k;
    const void *weights; /* from first_k */
    enum tensor_type type;
    float *widened; /* where to leave 16-bit weights as floats, or NULL */
    float *partial; /* [rows][PANEL_COLUMNS] sums, carried from slice to slice */

    struct prefetcher *prefetcher; /* of the next slice */
};

static void end_rows(const struct product *product, size_t first_row, size_t rows,
                     const float *sums, size_t sums_stride)
{
    for (size_t column = product->first_column; column < product->columns; column += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, product->columns - column);

        for (size_t row = 0; row < rows; row++) {
            float *out = product->out + (first_row + row) * product->out_stride + column;
            f32x16 y = simd_load_first(sums + row * sums_stride + column, count, 0.0F);
            if (product->bias != NULL) {
                y = simd_add(y, simd_load_first(product->bias + column, count, 0.0F));
            }
            if (product->addend != NULL) {
                const float *addend = product->addend + (first_row + row) * product->addend_stride;
                y = simd_add(y, simd_load_first(addend + column, count, 0.0F));
            }
            simd_store_first(out, count, apply_epilogue(product->epilogue, y, out, count));
        }
    }
}

static void end_product(const struct product *product, const float *sums, size_t sums_stride)
{
    end_rows(product, 0, product->rows, sums, sums_stride);
}

static inline f32x16 load_weights(enum tensor_type type, const void *weights, size_t index)
{
    if (type == TENSOR_F32) {
        return simd_load((const float *)weights + index);
    }
    const uint16_t *narrow = (const uint16_t *)weights + index;
    return type == TENSOR_BF16 ? simd_load_bf16(narrow) : simd_load_f16(narrow);
}

static void widen(enum tensor_type type, const void *weights, size_t count, float *out)
{
    for (size_t i = 0; i < count; i += SIMD_WIDTH) {
        simd_store(out + i, load_weights(type, weights, i));
    }
}

/* The weights of one step along the depth, with a copy in `widened` if that is wanted. */
static inline __attribute__((always_inline)) void load_step(const enum tensor_type type,
                                                            const void *slice, size_t index,
                                                            float *widened, f32x16 *weights)
{
#pragma GCC unroll 4
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        weights[v] = load_weights(type, slice, index + v * SIMD_WIDTH);
        if (type != TENSOR_F32 && widened != NULL) {
            simd_store(widened + index + v * SIMD_WIDTH, weights[v]);
        }
    }
}

/* Inlined with a constant `rows` and `type`, so that the loops unroll and the sums get registers.
 */
static inline __attribute__((always_inline)) void accumulate_rows(const struct product *product,
                                                                  const struct product_tile *tile,
                                                                  const size_t rows,
                                                                  const enum tensor_type type)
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
    const size_t end = (tile->end_k - tile->first_k) * PANEL_COLUMNS;
    const void *slice = tile->weights;
    float *widened = tile->widened;

    for (size_t index = 0; index < end;) {
        prefetcher_step(tile->prefetcher);
        size_t stop = size_min(index + (size_t)PREFETCH_DEPTH * PANEL_COLUMNS, end);
        for (; index < stop; index += PANEL_COLUMNS, in++) {
            f32x16 weights[PANEL_VECTORS];
            load_step(type, slice, index, widened, weights);

#pragma GCC unroll 8
            for (size_t row = 0; row < rows; row++) {
                f32x16 x = simd_splat(in[row * stride]);
#pragma GCC unroll 4
                for (size_t v = 0; v < PANEL_VECTORS; v++) {
                    sums[row][v] = simd_fma(x, weights[v], sums[row][v]);
                }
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

/* Inlined, it would share its registers with the caller, and reload its rows' offsets each step. */
static __attribute__((noinline)) void accumulate(const struct product *product,
                                                 const struct product_tile *tile, size_t rows)
{
#pragma GCC unroll 8
    for (size_t constant = 1; constant <= TILE_ROWS; constant++) {
        if (rows == constant && tile->type == TENSOR_F32) {
            accumulate_rows(product, tile, constant, TENSOR_F32);
        } else if (rows == constant && tile->type == TENSOR_BF16) {
            accumulate_rows(product, tile, constant, TENSOR_BF16);
        } else if (rows == constant) {
            accumulate_rows(product, tile, constant, TENSOR_F16);
        }
    }
}

/* Takes all the rows through a slice. `tile` is the first, and `partial` has room for all. */
static void multiply_tiles(const struct product *product, struct product_tile tile, float *partial)
{
    size_t tile_count = size_divide_up(product->rows, TILE_ROWS);
    bool is_last = tile.end_k == product->depth;

    for (size_t i = 0; i < tile_count; i++) {
        /* Tiles of nearly equal height: a last one of a single row would wait on its own sums. */
        size_t rows = size_divide_up(product->rows - tile.first_row, tile_count - i);
        tile.partial = partial + tile.first_row * PANEL_COLUMNS;

        if (is_last) {
            prefetch_output(product, tile.first_row, rows);
        }
        accumulate(product, &tile, rows);
        if (is_last) {
            end_rows(product, tile.first_row, rows, tile.partial, PANEL_COLUMNS);
        }

        if (tile.widened != NULL) {
            tile.weights = tile.widened;
            tile.type = TENSOR_F32;
            tile.widened = NULL;
        }
        tile.first_row += rows;
    }
}

static void multiply_slice(const struct product *product, size_t first_k, size_t end_k,
                           float *partial)
{
    size_t tile_count = size_divide_up(product->rows, TILE_ROWS);
    size_t step_bytes = PANEL_COLUMNS * tensor_type_bytes(product->type);
    bool is_last = end_k == product->depth;

    struct prefetcher prefetcher;
    const void *next =
        is_last ? product->next_panel : (const char *)product->panel + end_k * step_bytes;
    prefetcher_start(&prefetcher, next, (end_k - first_k) * step_bytes,
                     tile_count * size_divide_up(end_k - first_k, PREFETCH_DEPTH));

    struct product_tile tile = {
        .first_k = first_k,
        .end_k = end_k,
        .weights = (const char *)product->panel + first_k * step_bytes,
        .type = product->type,
        .prefetcher = &prefetcher,
    };

    _Alignas(CACHE_LINE_BYTES) float widened[SLICE_DEPTH * PANEL_COLUMNS];
    if (tile.type != TENSOR_F32 && tile_count > MOST_WIDENING_TILES) {
        tile.widened = widened;
    }
    multiply_tiles(product, tile, partial);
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
