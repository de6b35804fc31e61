/* Matrix products over quantised panels. They have the bits that product.h gives for the expanded
 * weights. The including file chooses FUSED_ROWS: up to so many rows are multiplied as the weights
 * are expanded. For more, a slice is expanded once, and then goes through product.h's tiles.
 * It also says whether simd_look_up is quicker than arithmetic on a code: HAS_QUICK_LOOK_UP. */
#pragma once

#include <assert.h>
#include <string.h>

#include "model/backend/cpu/kernels/codes.h"

enum {
    /* A panel is taken in slices at most this deep. */
    CODE_SLICE_DEPTH = 512,
};

struct stored_slice {
    const char *memory;
    size_t size;
};

/* Whole units of a panel, whose weights go into `sums` if there are rows, or else to `expanded`. */
struct code_pass {
    const struct product *product;
    size_t first_k;
    size_t end_k;
    size_t column;

    size_t rows;
    float *sums;              /* [rows][PANEL_COLUMNS] */
    struct stored_slice next; /* which is fetched meanwhile */

    float *expanded; /* [depth][expanded_stride] */
    size_t expanded_stride;
};

/* Enough for so many cache lines of codes and their scales, which add at most a third. The loop
 * over the codes has no time to spare for the branches of prefetcher.h. */
static inline __attribute__((always_inline)) void fetch_share(const char *memory,
                                                              const size_t code_lines)
{
#pragma GCC unroll 32
    for (size_t line = 0; line < size_divide_up(4 * code_lines, 3); line++) {
        __builtin_prefetch(memory + line * CACHE_LINE_BYTES);
    }
}

static inline __attribute__((always_inline)) void multiply_step(const float *in, size_t in_stride,
                                                                const size_t rows,
                                                                const f32x16 *weights,
                                                                f32x16 (*sums)[PANEL_VECTORS])
{
#pragma GCC unroll 8
    for (size_t row = 0; row < rows; row++) {
        f32x16 x = simd_splat(in[row * in_stride]);
#pragma GCC unroll 4
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            sums[row][v] = simd_fma(x, weights[v], sums[row][v]);
        }
    }
}

static inline __attribute__((always_inline)) void store_step(const f32x16 *weights, float *out)
{
#pragma GCC unroll 4
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        simd_store(out + v * SIMD_WIDTH, weights[v]);
    }
}

/* Inlined with a constant `kind` and `rows`. The unrolled loop then has constant shifts, and covers
 * the fewest codes that fill whole words. */
static inline __attribute__((always_inline)) void
pass_codes(const struct code_pass *pass, const struct code_kind kind, const size_t rows)
{
    const unsigned period = CODE_UNIT >> __builtin_ctz(kind.bits);
    const unsigned run = kind.group_elements > 0 ? kind.group_elements : CODE_UNIT;
    const struct code_layout *layout = pass->product->layout;
    const struct rounder rounder = rounder_for(layout->coding.rounding);
    const f32x16 values = simd_load(layout->values);
    const float *in = pass->product->in;
    const size_t in_stride = pass->product->in_stride;
    const size_t expanded_stride = pass->expanded_stride;
    float *expanded = pass->expanded;

    /* The panels of a fused product are as wide as its tile, which the compiler can then know. */
    struct code_cursor cursor = {.layout = layout, .stride = PANEL_COLUMNS};
    if (rows == 0) {
        cursor.column = pass->column;
        cursor.stride = layout->columns;
    }
    cursor_seek(&cursor, pass->product->panel, pass->first_k);
    struct factors factors = neutral_factors(layout->coding.format);

    f32x16 sums[TILE_ROWS][PANEL_VECTORS];
#pragma GCC unroll 16
    for (size_t i = 0; i < rows * PANEL_VECTORS; i++) {
        sums[i / PANEL_VECTORS][i % PANEL_VECTORS] = simd_load(pass->sums + i * SIMD_WIDTH);
    }

    const char *next = pass->next.memory;
    const size_t next_step = size_divide_up(pass->next.size * period, pass->end_k - pass->first_k);

    for (size_t first = pass->first_k, end = pass->end_k; first < end; first += period) {
        if (rows > 0) {
            fetch_share(next, period * kind.bits / 32 * PANEL_VECTORS);
            next += next_step;
        }

#pragma GCC unroll 32
        for (unsigned k = 0; k < period; k++) {
            if (k % run == 0 && first % size_max(run, period) == 0) {
                read_factors(&cursor, kind, k, &factors);
            }

            f32x16 weights[PANEL_VECTORS];
            expand_step(&cursor, kind, k, &factors, values, &rounder, weights);
            if (rows > 0) {
                multiply_step(in + first + k, in_stride, rows, weights, sums);
            } else {
                store_step(weights, expanded);
                expanded += expanded_stride;
            }
        }
        cursor.words += period * kind.bits / 32 * cursor.stride;
        cursor.in_block += period;
    }

#pragma GCC unroll 16
    for (size_t i = 0; i < rows * PANEL_VECTORS; i++) {
        simd_store(pass->sums + i * SIMD_WIDTH, sums[i / PANEL_VECTORS][i % PANEL_VECTORS]);
    }
}

static inline __attribute__((always_inline)) void pass_kind(const struct code_pass *pass,
                                                            const struct code_kind kind)
{
#pragma GCC unroll 8
    for (size_t rows = 0; rows <= FUSED_ROWS; rows++) {
        if (pass->rows == rows) {
            pass_codes(pass, kind, rows);
        }
    }
}

static const enum code_meaning narrow_integer = HAS_QUICK_LOOK_UP ? CODE_TABLE : CODE_INTEGER;

/* Its constants are those of model/files/block_formats_gguf.c. */
static __attribute__((noinline)) void pass_groups(const struct code_pass *pass)
{
    const struct block_format *format = pass->product->layout->coding.format;
    if (format == &block_format_q2_k) {
        pass_kind(pass, (struct code_kind){2, narrow_integer, 16, 4, 0, .has_offset = true});
    } else if (format == &block_format_q3_k) {
        pass_kind(pass, (struct code_kind){3, narrow_integer, 16, 6, 32, .has_offset = false});
    } else if (format == &block_format_q4_k) {
        pass_kind(pass, (struct code_kind){4, narrow_integer, 32, 6, 0, .has_offset = true});
    } else if (format == &block_format_q5_k) {
        pass_kind(pass, (struct code_kind){5, CODE_INTEGER, 32, 6, 0, .has_offset = true});
    } else if (format == &block_format_q6_k) {
        pass_kind(pass, (struct code_kind){6, CODE_INTEGER, 16, 8, 128, .has_offset = false});
    } else {
        assert(format == &block_format_iq4_xs);
        pass_kind(pass, (struct code_kind){4, CODE_TABLE, 32, 6, 32, .has_offset = false});
    }
}

static __attribute__((noinline)) void pass_blocks(const struct code_pass *pass)
{
    const struct coding *coding = &pass->product->layout->coding;
    enum code_meaning meaning = coding->format->meaning;
    unsigned bits = coding->format->code_bits;
    bool rounds = coding->rounding != ROUND_NEVER || coding->has_zero_points;

    if (meaning == CODE_E4M3 && rounds) {
        pass_kind(pass, (struct code_kind){8, CODE_E4M3, .rounds = true});
    } else if (meaning == CODE_E4M3) {
        pass_kind(pass, (struct code_kind){8, CODE_E4M3, .rounds = false});
    } else if (rounds && bits == 4) {
        pass_kind(pass, (struct code_kind){4, CODE_INTEGER, .rounds = true});
    } else if (rounds) {
        pass_kind(pass, (struct code_kind){8, CODE_INTEGER, .rounds = true});
    } else if (bits == 4 && (meaning == CODE_TABLE || HAS_QUICK_LOOK_UP)) {
        pass_kind(pass, (struct code_kind){4, CODE_TABLE, .has_offset = true});
    } else if (bits == 4) {
        pass_kind(pass, (struct code_kind){4, CODE_INTEGER, .has_offset = true});
    } else if (bits == 5) {
        pass_kind(pass, (struct code_kind){5, CODE_INTEGER, .has_offset = true});
    } else {
        pass_kind(pass, (struct code_kind){8, CODE_INTEGER, .has_offset = false});
    }
}

static void run_pass(const struct code_pass *pass)
{
    if (pass->product->layout->coding.format->group_elements > 0) {
        pass_groups(pass);
    } else {
        pass_blocks(pass);
    }
}

static void expand_codes(const struct product *product, size_t first_k, size_t end_k, size_t column,
                         float *out, size_t out_stride)
{
    run_pass(&(struct code_pass){product, first_k, end_k, column, .expanded = out,
                                 .expanded_stride = out_stride});
}

/* What the thread will probably multiply by after this slice. */
static struct stored_slice slice_after(const struct product *product, size_t first_k, size_t end_k)
{
    size_t start = code_layout_bytes(product->layout, first_k);
    size_t end = code_layout_bytes(product->layout, end_k);
    bool is_last = end_k == product->depth;
    return (struct stored_slice){is_last ? product->next_panel : (const char *)product->panel + end,
                                 end - start};
}

static void multiply_fused(const struct product *product, size_t first_k, size_t end_k,
                           float *partial)
{
    if (first_k == 0) {
        memset(partial, 0, product->rows * PANEL_COLUMNS * sizeof *partial);
    }

    run_pass(&(struct code_pass){product, first_k, end_k, .rows = product->rows, .sums = partial,
                                 .next = slice_after(product, first_k, end_k)});
    if (end_k == product->depth) {
        end_product(product, partial, PANEL_COLUMNS);
    }
}

static void multiply_expanded(const struct product *product, size_t first_k, size_t end_k,
                              float *partial)
{
    size_t tile_count = size_divide_up(product->rows, TILE_ROWS);
    struct stored_slice next = slice_after(product, first_k, end_k);
    struct prefetcher prefetcher;
    prefetcher_start(&prefetcher, next.memory, next.size,
                     tile_count * size_divide_up(end_k - first_k, PREFETCH_DEPTH));

    _Alignas(CACHE_LINE_BYTES) float expanded[CODE_SLICE_DEPTH * PANEL_COLUMNS];
    expand_codes(product, first_k, end_k, 0, expanded, PANEL_COLUMNS);
    struct product_tile tile = {
        .first_k = first_k,
        .end_k = end_k,
        .weights = expanded,
        .type = TENSOR_F32,
        .prefetcher = &prefetcher,
    };
    multiply_tiles(product, tile, partial);
}

static void multiply_codes(const struct product *product)
{
    _Alignas(CACHE_LINE_BYTES) float partial[PRODUCT_MAX_ROWS * PANEL_COLUMNS];

    size_t slice_count = size_divide_up(product->depth, CODE_SLICE_DEPTH);
    size_t slice_depth = size_round_up(size_divide_up(product->depth, slice_count), CODE_UNIT);
    for (size_t k = 0; k < product->depth; k += slice_depth) {
        size_t end_k = size_min(k + slice_depth, product->depth);
        if (product->rows <= FUSED_ROWS && product->depth % CODE_UNIT == 0) {
            multiply_fused(product, k, end_k, partial);
        } else {
            multiply_expanded(product, k, end_k, partial);
        }
    }
}
