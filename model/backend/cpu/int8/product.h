/* Quantising rows, and their products with quantised panels. See table.h for what it needs.
 *
 * An output is its row times the centres, plus the exact integer sum over the whole depth times
 * the product of the row's scale and the column's. */
#pragma once

#include "base/bounds.h"
#include "model/backend/cpu/int8/rotation.h"
#include "model/backend/cpu/kernels/epilogue.h"

enum {
    PANEL_COLUMNS = PANEL_STRIPS * INT8_STRIP_COLUMNS,
};

static void quantise_row(const struct int8_source *source, const struct int8_rows *rows, size_t row)
{
    size_t size = size_round_up(source->depth, INT8_BLOCK);
    f32x16 starts[BLOCK_VECTORS];

#pragma GCC unroll 4
    for (size_t v = 0; v < BLOCK_VECTORS; v++) {
        starts[v] = simd_splat(0.0F);
    }

    for (size_t first = 0; first < size; first += INT8_BLOCK) {
        bool is_whole = first + INT8_BLOCK <= source->depth;
#pragma GCC unroll 4
        for (size_t v = 0; v < BLOCK_VECTORS; v++) {
            size_t k = first + v * SIMD_WIDTH;
            size_t from = size_min(k, source->depth);
            size_t count = size_min(SIMD_WIDTH, source->depth - from);
            f32x16 x = is_whole ? simd_load(source->values + k)
                                : simd_load_first(source->values + from, count, 0.0F);

            starts[v] = simd_fma(x, simd_load(source->centres + k), starts[v]);
            simd_store(source->scratch + k, simd_mul(x, simd_load(source->spreads + k)));
        }
    }

    f32x16 start = simd_add(simd_add(starts[0], starts[2]), simd_add(starts[1], starts[3]));
    rows->terms[row].start = simd_sum(start);
    rows->terms[row].scale =
        quantise(source->scratch, size, rows->bytes + row * INT8_BLOCK, rows->block_stride);
}

/* Some rows of a product, with their integer sums. */
struct summed_rows {
    const struct product *product;
    const float *column_scales;
    const struct int8_row_terms *terms;
    const int32_t *sums; /* [count][PANEL_COLUMNS] */
    size_t first;        /* among the product's rows */
    size_t count;
};

/* Inlined with a constant `epilogue`. */
static inline __attribute__((always_inline)) void end_rows_by(const struct summed_rows *rows,
                                                              const enum epilogue epilogue)
{
    const struct product *product = rows->product;
    const size_t stride = product->out_stride;
    const size_t addend_stride = product->addend_stride;

    for (size_t column = 0; column < product->columns; column += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, product->columns - column);
        f32x16 scales = simd_load(rows->column_scales + column);
        f32x16 bias = product->bias != NULL ? simd_load_first(product->bias + column, count, 0.0F)
                                            : simd_splat(0.0F);

        const struct int8_row_terms *terms = rows->terms;
        const int32_t *sums = rows->sums + column;
        const float *addend =
            product->addend != NULL ? product->addend + rows->first * addend_stride + column : NULL;
        float *out = product->out + rows->first * stride + column;
        for (size_t row = rows->count; row > 0; row--) {
            f32x16 y =
                simd_fma(simd_load_integers(sums), simd_mul(scales, simd_splat(terms->scale)),
                         simd_add(bias, simd_splat(terms->start)));
            if (addend != NULL) {
                y = simd_add(y, simd_load(addend));
                addend += addend_stride;
            }
            simd_store_first(out, count, apply_epilogue(epilogue, y, out, count));
            terms++;
            sums += PANEL_COLUMNS;
            out += stride;
        }
    }
}

static void end_summed_rows(const struct summed_rows *rows)
{
#pragma GCC unroll 8
    for (enum epilogue epilogue = 0; epilogue < EPILOGUE_COUNT; epilogue++) {
        if (epilogue == rows->product->epilogue) {
            end_rows_by(rows, epilogue);
        }
    }
}

static void multiply(const struct product *product)
{
    const struct int8_rows *rows = product->prepared;
    struct int8_panel panel = int8_panel_at((char *)product->panel, PANEL_COLUMNS);
    _Alignas(CACHE_LINE_BYTES) int32_t sums[DOTS_ROWS * PANEL_COLUMNS];

    size_t block_count = size_divide_up(product->depth, INT8_BLOCK);
    size_t panel_bytes = PANEL_COLUMNS * int8_column_bytes(product->depth);
    size_t step_count = block_count * size_divide_up(product->rows, UNIT_ROWS);
    struct prefetcher prefetcher;
    prefetcher_start(&prefetcher, product->next_panel, panel_bytes, step_count);

    struct dots dots = {
        .block_stride = rows->block_stride,
        .block_count = block_count,
        .columns = panel.columns,
        .strip_count = PANEL_STRIPS,
        .starts = panel.starts,
        .sums = sums,
        .prefetcher = &prefetcher,
    };
    prepare_dots(product->rows);

    for (size_t first = 0; first < product->rows; first += DOTS_ROWS) {
        size_t row = product->first_row + first;
        dots.rows = rows->bytes + row * INT8_BLOCK;
        dots.row_count = size_min(DOTS_ROWS, product->rows - first);
        prefetch_output(product, first, dots.row_count);
        multiply_dots(&dots);

        struct summed_rows summed = {
            .product = product,
            .column_scales = panel.scales,
            .terms = rows->terms + row,
            .sums = sums,
            .first = first,
            .count = dots.row_count,
        };
        end_summed_rows(&summed);
    }
}
