/* Matrix products over quantised panels. They have the bits that product.h gives for the expanded
 * weights. The including file chooses FUSED_ROWS: up to so many rows are multiplied as the weights
 * are expanded. For more, a stretch is expanded once, and then goes through product.h's tiles. */
#pragma once

#include "model/backend/cpu/kernels/codes.h"

/* The kinds of codes, for each of which the loop below is compiled. */
struct code_kind {
    unsigned bits;
    enum code_meaning meaning;
    bool rounds;
};

/* Where a stretch's weights go: into `sums` if there are rows, and otherwise to `expanded`. */
struct code_target {
    size_t rows;
    const float *in;
    size_t in_stride;
    float *sums; /* [rows][PANEL_COLUMNS] */
    struct prefetcher *prefetcher;

    float *expanded; /* [whole units][expanded_stride] */
    size_t expanded_stride;
};

static inline __attribute__((always_inline)) f32x16
expand_code(const struct code_kind kind, u32x16 bits, const struct factors *factors, size_t v,
            const float *values, const struct rounder *rounder)
{
    f32x16 value;
    if (kind.meaning == CODE_INTEGER) {
        value = integer_value(bits, kind.bits, factors->zero[v]);
    } else if (kind.meaning == CODE_TABLE) {
        value = simd_look_up(values, bits);
    } else {
        value = e4m3_value(bits);
    }

    f32x16 weight = simd_fma(factors->scale[v], value, factors->offset[v]);
    return kind.rounds ? round_weight(rounder, weight) : weight;
}

/* Inlined with a constant `kind` and `rows`. The unrolled loop then has constant shifts, and covers
 * the fewest codes that fill whole words. */
static inline __attribute__((always_inline)) void pass_codes(const struct stretch *stretch,
                                                             const struct code_target *target,
                                                             const struct code_kind kind,
                                                             const size_t rows)
{
    const unsigned period = CODE_UNIT >> __builtin_ctz(kind.bits);
    const size_t stride = rows > 0 ? PANEL_COLUMNS : stretch->layout->columns;
    const struct rounder rounder = rounder_for(stretch->layout->coding.rounding);
    const float *values = stretch->layout->coding.format->values;
    const size_t in_stride = target->in_stride;
    const size_t expanded_stride = target->expanded_stride;
    const float *in = target->in;
    float *expanded = target->expanded;

    f32x16 sums[TILE_ROWS][PANEL_VECTORS];
#pragma GCC unroll 16
    for (size_t i = 0; i < rows * PANEL_VECTORS; i++) {
        sums[i / PANEL_VECTORS][i % PANEL_VECTORS] = simd_load(target->sums + i * SIMD_WIDTH);
    }

    for (size_t unit = 0; unit < stretch->unit_count; unit++) {
        const uint32_t *words = stretch->units[unit];
        if (rows > 0) {
            prefetcher_step(target->prefetcher);
        }

#pragma GCC unroll 1
        for (unsigned first = 0; first < CODE_UNIT; first += period) {
#pragma GCC unroll 32
            for (unsigned k = 0; k < period; k++) {
                size_t run = (first / CODE_RUN + k / CODE_RUN) & stretch->second_run;
                const struct factors *factors = &stretch->factors[2 * unit + run];

#pragma GCC unroll 4
                for (size_t v = 0; v < PANEL_VECTORS; v++) {
                    u32x16 bits =
                        read_bits(words + v * SIMD_WIDTH, stride, k * kind.bits, kind.bits);
                    f32x16 weight = expand_code(kind, bits, factors, v, values, &rounder);
                    if (rows == 0) {
                        simd_store(expanded + k * expanded_stride + v * SIMD_WIDTH, weight);
                    }
#pragma GCC unroll 8
                    for (size_t row = 0; row < rows; row++) {
                        sums[row][v] =
                            simd_fma(simd_splat(in[row * in_stride + k]), weight, sums[row][v]);
                    }
                }
            }

            words += period * kind.bits / 32 * stride;
            if (rows > 0) {
                in += period;
            } else {
                expanded += period * expanded_stride;
            }
        }
    }

#pragma GCC unroll 16
    for (size_t i = 0; i < rows * PANEL_VECTORS; i++) {
        simd_store(target->sums + i * SIMD_WIDTH, sums[i / PANEL_VECTORS][i % PANEL_VECTORS]);
    }
}

static inline __attribute__((always_inline)) void pass_kind(const struct stretch *stretch,
                                                            const struct code_target *target,
                                                            const struct code_kind kind)
{
#pragma GCC unroll 8
    for (size_t rows = 0; rows <= FUSED_ROWS; rows++) {
        if (target->rows == rows) {
            pass_codes(stretch, target, kind, rows);
        }
    }
}

/* Only the formats of safetensors round. */
static __attribute__((noinline)) void pass_stretch(const struct stretch *stretch,
                                                   const struct code_target *target)
{
    const struct block_format *format = stretch->layout->coding.format;
    bool rounds = stretch->layout->coding.rounding != ROUND_NEVER;

    if (format->meaning == CODE_TABLE) {
        pass_kind(stretch, target, (struct code_kind){4, CODE_TABLE, false});
    } else if (format->meaning == CODE_E4M3 && rounds) {
        pass_kind(stretch, target, (struct code_kind){8, CODE_E4M3, true});
    } else if (format->meaning == CODE_E4M3) {
        pass_kind(stretch, target, (struct code_kind){8, CODE_E4M3, false});
    } else if (rounds && format->code_bits == 4) {
        pass_kind(stretch, target, (struct code_kind){4, CODE_INTEGER, true});
    } else if (rounds) {
        pass_kind(stretch, target, (struct code_kind){8, CODE_INTEGER, true});
    } else if (format->code_bits == 2) {
        pass_kind(stretch, target, (struct code_kind){2, CODE_INTEGER, false});
    } else if (format->code_bits == 3) {
        pass_kind(stretch, target, (struct code_kind){3, CODE_INTEGER, false});
    } else if (format->code_bits == 4) {
        pass_kind(stretch, target, (struct code_kind){4, CODE_INTEGER, false});
    } else if (format->code_bits == 5) {
        pass_kind(stretch, target, (struct code_kind){5, CODE_INTEGER, false});
    } else if (format->code_bits == 6) {
        pass_kind(stretch, target, (struct code_kind){6, CODE_INTEGER, false});
    } else {
        pass_kind(stretch, target, (struct code_kind){8, CODE_INTEGER, false});
    }
}

static void expand_codes(const struct product *product, size_t first_k, size_t column, float *out,
                         size_t out_stride)
{
    struct stretch stretch;
    stretch_start(&stretch, product, first_k, column);
    stretch_advance(&stretch, size_min(CODE_STRETCH, product->depth - first_k));
    pass_stretch(&stretch, &(struct code_target){.expanded = out, .expanded_stride = out_stride});
}

/* While one slice of the depth is multiplied, the next is fetched. */
static void prefetch_next_slice(struct prefetcher *prefetcher, const struct product *product,
                                size_t first_k, size_t end_k, size_t steps_per_unit)
{
    size_t start = code_layout_bytes(product->layout, first_k);
    size_t end = code_layout_bytes(product->layout, end_k);
    const void *next =
        end_k == product->depth ? product->next_panel : (const char *)product->panel + end;
    prefetcher_start(prefetcher, next, end - start,
                     size_divide_up(end_k - first_k, CODE_UNIT) * steps_per_unit);
}

static void multiply_expanded(const struct product *product, const struct stretch *stretch,
                              struct product_tile tile)
{
    _Alignas(CACHE_LINE_BYTES) float expanded[CODE_STRETCH * PANEL_COLUMNS];
    pass_stretch(stretch,
                 &(struct code_target){.expanded = expanded, .expanded_stride = PANEL_COLUMNS});
    tile.weights = expanded;
    multiply_tiles(product, tile);
}

static void multiply_codes(const struct product *product)
{
    _Alignas(CACHE_LINE_BYTES) float partial[PRODUCT_MAX_ROWS * PANEL_COLUMNS];
    struct prefetcher prefetcher;
    struct stretch stretch;
    stretch_start(&stretch, product, 0, 0);

    bool is_fused = product->rows <= FUSED_ROWS && product->depth % CODE_UNIT == 0;
    size_t steps_per_unit =
        is_fused ? 1 : size_divide_up(product->rows, TILE_ROWS) * (CODE_UNIT / PREFETCH_DEPTH);
    if (is_fused) {
        memset(partial, 0, product->rows * PANEL_COLUMNS * sizeof *partial);
    }

    size_t slice_count = size_divide_up(product->depth, SLICE_DEPTH);
    size_t slice_depth = size_round_up(size_divide_up(product->depth, slice_count), CODE_STRETCH);
    for (size_t k = 0, slice_end = 0; k < product->depth; k += CODE_STRETCH) {
        if (k == slice_end) {
            slice_end = size_min(k + slice_depth, product->depth);
            prefetch_next_slice(&prefetcher, product, k, slice_end, steps_per_unit);
        }

        size_t end_k = size_min(k + CODE_STRETCH, product->depth);
        stretch_advance(&stretch, end_k - k);
        if (is_fused) {
            pass_stretch(&stretch,
                         &(struct code_target){product->rows, product->in + k, product->in_stride,
                                               partial, .prefetcher = &prefetcher});
        } else {
            multiply_expanded(product, &stretch,
                              (struct product_tile){.first_k = k,
                                                    .end_k = end_k,
                                                    .type = TENSOR_F32,
                                                    .partial = partial,
                                                    .prefetcher = &prefetcher});
        }
    }

    if (is_fused) {
        end_product(product, partial, PANEL_COLUMNS);
    }
}
