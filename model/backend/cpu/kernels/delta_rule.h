/* The gated delta rule for one head. The including file chooses the vector operations.
 *
 * The columns of S do not affect each other, so it is kept as panels, each [key_size][32], and one
 * panel at a time goes through a tile of rows in the first-level cache. One sweep over a panel
 * updates it, and multiplies it by the row's query and by the next row's key. The lengths of
 * queries and keys are divided out of those products, and not out of the vectors. */
#pragma once

#include <float.h>

#include "base/exact.h"
#include "model/backend/cpu/kernels/epilogue.h"
#include "model/backend/cpu/kernels/rows.h"

enum {
    DELTA_VECTORS = DELTA_VALUE_MULTIPLE / SIMD_WIDTH,
    DELTA_TILE_ROWS = 32,
};

/* One head's part of a row. */
struct delta_row {
    const float *query;
    const float *key;
    const float *value;
    const float *gate;
    float *out;

    float query_scale;
    float key_scale;
    float decay;
    float strength;
};

/* A number for each column of a panel. */
struct delta_columns {
    f32x16 at[DELTA_VECTORS];
};

static float inverse_length(const float *vector, size_t size)
{
    const float epsilon = 1e-6F;
    return 1.0F / sqrtf(mean_square_about(0.0F, vector, size) * (float)size + epsilon);
}

static double softplus(double x)
{
    return (x > 0 ? x : 0) + exact_log1p(exact_exp(-fabs(x)));
}

static struct delta_row read_delta_row(const struct delta_rule *rule, const struct recurrence *rows,
                                       size_t index, size_t head)
{
    size_t key_width = rule->key_heads * rule->key_size;
    size_t value_width = rule->value_heads * rule->value_size;
    size_t key_head =
        rule->tiles_heads ? head % rule->key_heads : head / (rule->value_heads / rule->key_heads);

    const float *queries = rows->in + index * rows->in_stride;
    const float *values = queries + 2 * key_width;
    const float *strengths = values + 2 * value_width;
    const float *steps = strengths + rule->value_heads;

    struct delta_row row = {
        .query = queries + key_head * rule->key_size,
        .key = queries + key_width + key_head * rule->key_size,
        .value = values + head * rule->value_size,
        .gate = values + value_width + head * rule->value_size,
        .out = rows->out + index * rows->out_stride + head * rule->value_size,
    };
    row.query_scale = inverse_length(row.query, rule->key_size) / sqrtf((float)rule->key_size);
    row.key_scale = inverse_length(row.key, rule->key_size);

    double step = softplus(steps[head] + rule->step_biases[head]);
    row.decay = (float)exact_exp(-rule->decay_rates[head] * step);
    row.decay = row.decay < FLT_MIN ? 0.0F : row.decay; /* subnormals are slow */
    row.strength = (float)(1 / (1 + exact_exp(-strengths[head])));
    return row;
}

/* Sᵀk, with the bits that `sweep_panel` would give. It fetches the first half of the panel that
 * follows in memory, and a sweep the second, so that memory is never idle while decoding. */
static inline struct delta_columns recall(const float *panel, const float *key, size_t key_size)
{
    const float *following = panel + key_size * DELTA_VALUE_MULTIPLE;
    struct delta_columns sums;
#pragma GCC unroll 2
    for (size_t v = 0; v < DELTA_VECTORS; v++) {
        sums.at[v] = simd_splat(0.0F);
    }

    for (size_t i = 0; i < key_size; i++) {
        __builtin_prefetch(following + i * CACHE_LINE_FLOATS, 0, 2);
#pragma GCC unroll 2
        for (size_t v = 0; v < DELTA_VECTORS; v++) {
            const float *entries = panel + i * DELTA_VALUE_MULTIPLE + v * SIMD_WIDTH;
            sums.at[v] = simd_fma(simd_splat(key[i]), simd_load(entries), sums.at[v]);
        }
    }
    return sums;
}

struct delta_panel {
    const float *from;
    float *to;
    size_t key_size;
    size_t first_column;
    size_t value_size;
};

/* How many columns of a panel's vector belong to the head. */
static inline size_t columns_in(const struct delta_panel *panel, size_t vector)
{
    size_t start = panel->first_column + vector * SIMD_WIDTH;
    return size_min(SIMD_WIDTH, panel->value_size - size_min(start, panel->value_size));
}

/* Takes Sᵀk of this row, and returns that of the next. */
static inline __attribute__((always_inline)) struct delta_columns
sweep_panel(struct delta_panel panel, struct delta_row row, const float *next_key,
            struct delta_columns recalled)
{
    struct delta_columns changes;
    struct delta_columns outs;
#pragma GCC unroll 2
    for (size_t v = 0; v < DELTA_VECTORS; v++) {
        const float *values = row.value + panel.first_column + v * SIMD_WIDTH;
        f32x16 error = simd_fma(simd_splat(-row.decay * row.key_scale), recalled.at[v],
                                simd_load_first(values, columns_in(&panel, v), 0.0F));
        changes.at[v] = simd_mul(error, simd_splat(row.strength * row.key_scale));
        outs.at[v] = simd_splat(0.0F);
        recalled.at[v] = simd_splat(0.0F);
    }

    const float *following = panel.from + panel.key_size * DELTA_VALUE_MULTIPLE;
    for (size_t i = 0; i < panel.key_size; i++) {
        __builtin_prefetch(following + (panel.key_size + i) * CACHE_LINE_FLOATS, 0, 2);
        f32x16 key = simd_splat(row.key[i]);
        f32x16 query = simd_splat(row.query[i]);
        f32x16 next = simd_splat(next_key[i]);
#pragma GCC unroll 2
        for (size_t v = 0; v < DELTA_VECTORS; v++) {
            size_t at = i * DELTA_VALUE_MULTIPLE + v * SIMD_WIDTH;
            f32x16 entries = simd_fma(simd_splat(row.decay), simd_load(panel.from + at),
                                      simd_mul(key, changes.at[v]));
            simd_store(panel.to + at, entries);
            outs.at[v] = simd_fma(query, entries, outs.at[v]);
            recalled.at[v] = simd_fma(next, entries, recalled.at[v]);
        }
    }

#pragma GCC unroll 2
    for (size_t v = 0; v < DELTA_VECTORS; v++) {
        simd_store_first(row.out + panel.first_column + v * SIMD_WIDTH, columns_in(&panel, v),
                         simd_mul(outs.at[v], simd_splat(row.query_scale)));
    }
    return recalled;
}

static void sweep_tile(struct delta_panel panel, const struct delta_row *tile, size_t count)
{
    struct delta_columns recalled = recall(panel.from, tile[0].key, panel.key_size);
    for (size_t index = 0; index < count; index++) {
        const float *next_key = tile[size_min(index + 1, count - 1)].key;
        recalled = sweep_panel(panel, tile[index], next_key, recalled);
        panel.from = panel.to;
    }
}

static void normalise_and_gate(const struct delta_rule *rule, const struct delta_row *row)
{
    normalise(&rule->norm, EPILOGUE_STORE, row->out, row->out, rule->value_size);
    for (size_t i = 0; i < rule->value_size; i += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, rule->value_size - i);
        f32x16 gates = silu(simd_load_first(row->gate + i, count, 0.0F));
        simd_store_first(row->out + i, count,
                         simd_mul(simd_load_first(row->out + i, count, 0.0F), gates));
    }
}

static void delta_rule(const struct delta_rule *rule, const struct recurrence *rows, size_t head)
{
    for (size_t first = 0; first < rows->rows; first += DELTA_TILE_ROWS) {
        struct delta_row tile[DELTA_TILE_ROWS];
        size_t count = size_min(DELTA_TILE_ROWS, rows->rows - first);
        for (size_t index = 0; index < count; index++) {
            tile[index] = read_delta_row(rule, rows, first + index, head);
        }

        for (size_t column = 0; column < rule->value_size; column += DELTA_VALUE_MULTIPLE) {
            struct delta_panel panel = {
                .from = (first == 0 ? rows->from : rows->to) + column * rule->key_size,
                .to = rows->to + column * rule->key_size,
                .key_size = rule->key_size,
                .first_column = column,
                .value_size = rule->value_size,
            };
            sweep_tile(panel, tile, count);
        }

        for (size_t index = 0; index < count; index++) {
            normalise_and_gate(rule, &tile[index]);
        }
    }
}
