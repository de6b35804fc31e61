/* Quantising rows, and their products with quantised panels. The including file chooses the vector
 * operations, the register tile, the dot products that kernels_portable.c defines, and the name of
 * the table, KERNEL_TABLE.
 *
 * An output starts as its row times the centres. Then, block after block, one fused multiply-add
 * adds the block's exact integer sum times the product of the two scales. */
#pragma once

#include <string.h>

#include "base/bounds.h"
#include "model/backend/cpu/int8/kernels.h"
#include "model/backend/cpu/kernels/epilogue.h"

enum {
    PANEL_COLUMNS = PANEL_VECTORS * SIMD_WIDTH,
    PANEL_BLOCK_BYTES = PANEL_COLUMNS * INT8_COLUMN_BLOCK_BYTES,
    BLOCK_VECTORS = INT8_BLOCK / SIMD_WIDTH,

    /* Weights are fetched this far ahead, and so on into the next panel. */
    PREFETCH_BYTES = 8192,
};

struct row_block {
    dot_operand values[INT8_BLOCK];
    float scale;
    int32_t correction; /* takes the weights' offset out of the sums again */
};

static void quantise_block(const f32x16 *values, struct row_block *out)
{
    f32x16 sizes = simd_splat(INT8_SMALLEST_RANGE);

#pragma GCC unroll 4
    for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        sizes = simd_max(sizes, simd_max(values[v], simd_sub(simd_splat(0.0F), values[v])));
    }
    float largest = simd_largest(sizes);

    /* Adding 1.5 × 2^23 rounds to a whole number, and leaves it in the low bits. */
    float rounded[INT8_BLOCK];

#pragma GCC unroll 4
    for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        f32x16 factor = simd_splat((float)INT8_LIMIT / largest);
        simd_store(rounded + v * SIMD_WIDTH, simd_fma(values[v], factor, simd_splat(0x1.8p23F)));
    }

    int32_t bits[INT8_BLOCK];
    memcpy(bits, rounded, sizeof bits);
    int32_t total = 0;
    for (size_t i = 0; i < INT8_BLOCK; i++) {
        int32_t value = (int32_t)(uint8_t)(bits[i] ^ 0x80) - 0x80;
        out->values[i] = (dot_operand)value;
        total += value;
    }

    out->scale = largest / (float)INT8_LIMIT;
    out->correction = -INT8_WEIGHT_OFFSET * total;
}

static void quantise(const struct int8_source *source, const struct int8_rows *rows, size_t row)
{
    struct row_block *out = (struct row_block *)rows->blocks + row;
    f32x16 start = simd_splat(0.0F);

    for (size_t first = 0; first < source->depth; first += INT8_BLOCK, out += rows->count) {
        f32x16 values[BLOCK_VECTORS];

#pragma GCC unroll 4
        for (size_t v = 0; v < BLOCK_VECTORS; v++) {
            size_t k = size_min(first + v * SIMD_WIDTH, source->depth);
            size_t count = size_min(SIMD_WIDTH, source->depth - k);

            f32x16 x = simd_load_first(source->values + k, count, 0.0F);
            start = simd_fma(x, simd_load_first(source->centres + k, count, 0.0F), start);
            values[v] = simd_mul(x, simd_load_first(source->spreads + k, count, 0.0F));
        }
        quantise_block(values, out);
    }
    rows->starts[row] = simd_sum(start);
}

/* One tile's pass over one block. */
struct int8_tile {
    const uint8_t *weights;
    const struct row_block *rows;
    float *sums; /* [rows][PANEL_COLUMNS] */
};

/* Inlined with a constant `rows`, so that the loops unroll and the dot products get registers. */
static inline __attribute__((always_inline)) void accumulate_rows(struct int8_tile tile,
                                                                  const size_t rows)
{
    i32x16 dots[TILE_ROWS][PANEL_VECTORS];

#pragma GCC unroll 8
    for (size_t row = 0; row < rows; row++) {
#pragma GCC unroll 4
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            dots[row][v] = dot_splat(tile.rows[row].correction);
        }
    }

    for (size_t k = 0; k < INT8_BLOCK; k += STEP_DEPTH) {
        dot_weights weights[PANEL_VECTORS];
#pragma GCC unroll 4
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            const uint8_t *at = tile.weights + k * PANEL_COLUMNS + v * SIMD_WIDTH * STEP_DEPTH;
            __builtin_prefetch(at + PREFETCH_BYTES, 0, 2);
            weights[v] = dot_load(at);
        }

#pragma GCC unroll 8
        for (size_t row = 0; row < rows; row++) {
#pragma GCC unroll 4
            for (size_t v = 0; v < PANEL_VECTORS; v++) {
                dots[row][v] = dot_add(dots[row][v], weights[v], tile.rows[row].values + k);
            }
        }
    }

    const float *scales = (const float *)(tile.weights + (size_t)INT8_BLOCK * PANEL_COLUMNS);
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        __builtin_prefetch((const char *)(scales + v * SIMD_WIDTH) + PREFETCH_BYTES, 0, 2);
    }

#pragma GCC unroll 8
    for (size_t row = 0; row < rows; row++) {
        f32x16 row_scale = simd_splat(tile.rows[row].scale);
#pragma GCC unroll 4
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            float *sum = tile.sums + row * PANEL_COLUMNS + v * SIMD_WIDTH;
            f32x16 scale = simd_mul(row_scale, simd_load(scales + v * SIMD_WIDTH));
            simd_store(sum, simd_fma(dot_floats(dots[row][v]), scale, simd_load(sum)));
        }
    }
}

static void accumulate(struct int8_tile tile, size_t rows)
{
#pragma GCC unroll 8
    for (size_t constant = 1; constant <= TILE_ROWS; constant++) {
        if (rows == constant) {
            accumulate_rows(tile, constant);
        }
    }
}

/* The block's weights stay in the first-level cache while the rows pass by. */
static void multiply_block(const struct product *product, struct int8_tile tile, bool is_last)
{
    for (size_t first_row = 0; first_row < product->rows; first_row += TILE_ROWS) {
        size_t rows = size_min(TILE_ROWS, product->rows - first_row);
        if (is_last) {
            prefetch_output(product, first_row, rows);
        }
        accumulate(tile, rows);

        tile.rows += rows;
        tile.sums += rows * PANEL_COLUMNS;
    }
}

static void multiply(const struct product *product, const struct int8_rows *rows)
{
    _Alignas(CACHE_LINE_BYTES) float sums[PRODUCT_MAX_ROWS * PANEL_COLUMNS];
    for (size_t row = 0; row < product->rows; row++) {
        f32x16 start = simd_splat(rows->starts[product->first_row + row]);
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            simd_store(sums + row * PANEL_COLUMNS + v * SIMD_WIDTH, start);
        }
    }

    size_t block_count = size_divide_up(product->depth, INT8_BLOCK);
    for (size_t block = 0; block < block_count; block++) {
        struct int8_tile tile = {
            .weights = (const uint8_t *)product->panel + block * PANEL_BLOCK_BYTES,
            .rows = (struct row_block *)rows->blocks + block * rows->count + product->first_row,
            .sums = sums,
        };
        multiply_block(product, tile, block + 1 == block_count);
    }
    end_rows(product, 0, product->rows, sums, PANEL_COLUMNS);
}

const struct int8_kernels KERNEL_TABLE = {
    .panel_columns = PANEL_COLUMNS,
    .step_depth = STEP_DEPTH,
    .block_bytes = sizeof(struct row_block),
    .quantise = quantise,
    .multiply = multiply,
};
