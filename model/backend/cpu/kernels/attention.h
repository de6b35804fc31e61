/* Attention at float32, as two blocked matrix products. The including file chooses the vector
 * operations and the register tile: QUERY_ROWS queries, at most 6, by QUERY_VECTORS vectors, which
 * is 1, 2 or 4.
 *
 * Prefill, decoding and shared prefixes are all this one computation: q · k serial over the head,
 * a two-pass softmax whose vector element is the position mod 16, and P · V serial over positions.
 * Partial results are never merged, so a query's bits do not depend on its company. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/simd/exp.h"
#include "model/backend/cpu/kernels/float_cache.h"
#include "model/backend/cpu/kernels/spans.h"

enum {
    FLOAT_TILE_QUERIES = 48
};

/* Each has a row for each query of the tile. */
struct float_scratch {
    float *queries; /* [padded size] */
    float *sums;    /* [padded size] */
    float *largest; /* [SIMD_WIDTH] */
    float *totals;  /* [SIMD_WIDTH] */
    size_t padded_size;
};

static struct float_scratch divide_scratch(struct scratch_divider *divider, size_t head_size)
{
    const size_t column_bytes = FLOAT_TILE_QUERIES * sizeof(float);
    struct float_scratch scratch = {.padded_size = head_padded_size(head_size)};
    scratch.queries = scratch_take(divider, scratch.padded_size * column_bytes);
    scratch.sums = scratch_take(divider, scratch.padded_size * column_bytes);
    scratch.largest = scratch_take(divider, SIMD_WIDTH * column_bytes);
    scratch.totals = scratch_take(divider, SIMD_WIDTH * column_bytes);
    return scratch;
}

static size_t scratch_bytes(size_t head_size)
{
    struct scratch_divider divider = {0};
    divide_scratch(&divider, head_size);
    return divider.used_bytes;
}

/* A key goes into one cache line for each dimension, and stores alone would miss them in turn. */
static void store_entry(const struct cache_entry *entry)
{
    size_t padded_size = head_padded_size(entry->head_size);
    float *keys = (float *)entry->head;
    float *values = keys + padded_size * KV_BLOCK_TOKENS;

    for (size_t d = 0; d < entry->head_size; d++) {
        __builtin_prefetch((const float *)entry->later_head + d * KV_BLOCK_TOKENS, 1, 2);
        keys[d * KV_BLOCK_TOKENS + entry->slot] = entry->key[d];
    }
    memcpy(values + entry->slot * padded_size, entry->value, entry->head_size * sizeof *values);
}

/* The queries of a span that share the registers. */
struct query_group {
    const struct attention_tile *tile;
    const struct float_scratch *scratch;
    const struct attention_span *span;
    const float *blocks[CHUNK_BLOCKS]; /* their keys, or their values */
    const float *ahead[CHUNK_BLOCKS];  /* for each, what to fetch while it is read */
    size_t first;
    size_t count;
    float *scores; /* [count][CHUNK_POSITIONS] */
};

/* Inlined with constant `queries` and `blocks`, so that the loops unroll and the sums get
 * registers. */
static inline __attribute__((always_inline)) void score_blocks(const struct query_group *group,
                                                               size_t first_block,
                                                               const size_t queries,
                                                               const size_t blocks)
{
    f32x16 sums[QUERY_ROWS][QUERY_VECTORS];
    const float *keys[QUERY_VECTORS];
    const float *ahead[QUERY_VECTORS];

#pragma GCC unroll 4
    for (size_t b = 0; b < blocks; b++) {
        keys[b] = group->blocks[first_block + b];
        ahead[b] = group->ahead[first_block + b];
#pragma GCC unroll 6
        for (size_t q = 0; q < queries; q++) {
            sums[q][b] = simd_splat(0.0F);
        }
    }

    const size_t stride = group->scratch->padded_size;
    const size_t end = group->tile->head_size * KV_BLOCK_TOKENS;
    const float *query = group->scratch->queries + group->first * stride;

    for (size_t index = 0; index < end; index += KV_BLOCK_TOKENS, query++) {
        f32x16 key[QUERY_VECTORS];
#pragma GCC unroll 4
        for (size_t b = 0; b < blocks; b++) {
            key[b] = simd_load(keys[b] + index);
            __builtin_prefetch(ahead[b] + index, 0, 2);
        }

#pragma GCC unroll 6
        for (size_t q = 0; q < queries; q++) {
            f32x16 x = simd_splat(query[q * stride]);
#pragma GCC unroll 4
            for (size_t b = 0; b < blocks; b++) {
                sums[q][b] = simd_fma(x, key[b], sums[q][b]);
            }
        }
    }

    const f32x16 scale = simd_splat(group->tile->scale);
    float *scores = group->scores + first_block * KV_BLOCK_TOKENS;

#pragma GCC unroll 6
    for (size_t q = 0; q < queries; q++) {
#pragma GCC unroll 4
        for (size_t b = 0; b < blocks; b++) {
            simd_store(scores + q * CHUNK_POSITIONS + b * SIMD_WIDTH, simd_mul(sums[q][b], scale));
        }
    }
}

static __attribute__((noinline)) void multiply_keys(const struct query_group *group)
{
    for (size_t block = 0; block < group->span->block_count; block += QUERY_VECTORS) {
        /* Blocks past the last cost little, and their scores are not read. */
        bool is_half = QUERY_VECTORS > 1 && group->span->block_count - block <= QUERY_VECTORS / 2;

#pragma GCC unroll 6
        for (size_t queries = 1; queries <= QUERY_ROWS; queries++) {
            if (group->count == queries && is_half) {
                score_blocks(group, block, queries, QUERY_VECTORS / 2);
            } else if (group->count == queries) {
                score_blocks(group, block, queries, QUERY_VECTORS);
            }
        }
    }
}

static void hide_unseen(const struct query_group *group)
{
    for (size_t q = 0; q < group->count; q++) {
        struct position_range seen = seen_in_chunk(group->tile, group->span, group->first + q);
        for (size_t block = 0; block < group->span->block_count; block++) {
            float *at = group->scores + q * CHUNK_POSITIONS + block * SIMD_WIDTH;
            simd_store(at, keep_seen(simd_load(at), block, seen, -INFINITY));
        }
    }
}

/* The first pass: scores, and each query's largest. */
static void score_group(const struct query_group *group)
{
    multiply_keys(group);
    if (!group->span->is_whole) {
        hide_unseen(group);
    }

    const size_t block_count = group->span->block_count;
    const float *scores = group->scores;
    float *kept = group->scratch->largest + group->first * SIMD_WIDTH;

    for (size_t left = group->count; left > 0; left--) {
        f32x16 largest = simd_load(kept);
#pragma GCC unroll 4
        for (size_t block = 0; block < CHUNK_BLOCKS; block++) {
            if (block < block_count) {
                largest = simd_max(largest, simd_load(scores + block * SIMD_WIDTH));
            }
        }
        simd_store(kept, largest);
        kept += SIMD_WIDTH;
        scores += CHUNK_POSITIONS;
    }
}

/* Some of a group's queries, and positions of the chunk that all of them see. */
struct value_product {
    const struct query_group *group;
    const float *weights; /* [queries][CHUNK_POSITIONS] */
    float *sums;          /* [queries][padded size] */
    struct position_range positions;
};

/* Adds weighted values to the sums, from dimension `offset`. Inlined with constant `queries` and
 * `vectors`. */
static inline __attribute__((always_inline)) void mix_values(const struct value_product *product,
                                                             size_t offset, const size_t queries,
                                                             const size_t vectors)
{
    const size_t stride = product->group->scratch->padded_size;
    float *kept = product->sums + offset;
    f32x16 sums[QUERY_ROWS][QUERY_VECTORS];

#pragma GCC unroll 6
    for (size_t q = 0; q < queries; q++) {
#pragma GCC unroll 4
        for (size_t v = 0; v < vectors; v++) {
            sums[q][v] = simd_load(kept + q * stride + v * SIMD_WIDTH);
        }
    }

    for (size_t position = product->positions.start; position < product->positions.end;) {
        size_t block = position / KV_BLOCK_TOKENS;
        size_t end = size_min(product->positions.end, (block + 1) * KV_BLOCK_TOKENS);
        size_t skipped = position % KV_BLOCK_TOKENS * stride + offset;
        const float *row = product->group->blocks[block] + skipped;
        const float *ahead = product->group->ahead[block] + skipped;

        for (; position < end; position++, row += stride, ahead += stride) {
            f32x16 value[QUERY_VECTORS];
#pragma GCC unroll 4
            for (size_t v = 0; v < vectors; v++) {
                value[v] = simd_load(row + v * SIMD_WIDTH);
                __builtin_prefetch(ahead + v * SIMD_WIDTH, 0, 2);
            }

#pragma GCC unroll 6
            for (size_t q = 0; q < queries; q++) {
                f32x16 weight = simd_splat(product->weights[q * CHUNK_POSITIONS + position]);
#pragma GCC unroll 4
                for (size_t v = 0; v < vectors; v++) {
                    sums[q][v] = simd_fma(weight, value[v], sums[q][v]);
                }
            }
        }
    }

#pragma GCC unroll 6
    for (size_t q = 0; q < queries; q++) {
#pragma GCC unroll 4
        for (size_t v = 0; v < vectors; v++) {
            simd_store(kept + q * stride + v * SIMD_WIDTH, sums[q][v]);
        }
    }
}

static __attribute__((noinline)) void multiply_values(const struct value_product *product,
                                                      size_t count)
{
    const size_t padded_size = product->group->scratch->padded_size;
    const size_t step = (size_t)QUERY_VECTORS * SIMD_WIDTH;

    for (size_t offset = 0; offset < padded_size;) {
        bool is_wide = offset + step <= padded_size;

#pragma GCC unroll 6
        for (size_t queries = 1; queries <= QUERY_ROWS; queries++) {
            if (count == queries && is_wide) {
                mix_values(product, offset, queries, QUERY_VECTORS);
            } else if (count == queries) {
                mix_values(product, offset, queries, 1);
            }
        }
        offset += is_wide ? step : SIMD_WIDTH;
    }
}

/* Turns a group's scores into unnormalised weights, and adds those to its totals. */
static void weigh_group(const struct query_group *group, float *weights)
{
    const size_t count = group->count;
    const size_t block_count = group->span->block_count;
    const float *scores = group->scores;
    const float *all_largest = group->scratch->largest + group->first * SIMD_WIDTH;
    float *totals = group->scratch->totals + group->first * SIMD_WIDTH;

    for (size_t q = 0; q < count; q++) {
        f32x16 largest = simd_load(all_largest + q * SIMD_WIDTH);
        f32x16 total = simd_load(totals + q * SIMD_WIDTH);

#pragma GCC unroll 4
        for (size_t block = 0; block < CHUNK_BLOCKS; block++) {
            size_t index = q * CHUNK_POSITIONS + block * SIMD_WIDTH;
            if (block < block_count) {
                f32x16 weight = simd_exp(simd_sub(simd_load(scores + index), largest));
                simd_store(weights + index, weight);
                total = simd_add(total, weight);
            }
        }
        simd_store(totals + q * SIMD_WIDTH, total);
    }
}

/* Adds the part of `bounds` that each query sees, for that query alone. */
static void mix_alone(struct value_product product, struct position_range bounds)
{
    const struct query_group *group = product.group;
    for (size_t q = 0; q < group->count; q++) {
        struct position_range seen = seen_in_chunk(group->tile, group->span, group->first + q);
        product.positions.start = (uint32_t)size_max(seen.start, bounds.start);
        product.positions.end = (uint32_t)size_min(seen.end, bounds.end);
        if (product.positions.start < product.positions.end) {
            multiply_values(&product, 1);
        }

        product.weights += CHUNK_POSITIONS;
        product.sums += group->scratch->padded_size;
    }
}

/* The second pass. A value that a query does not see may be NaN, so a weight of 0 would not do. */
static void mix_group(const struct query_group *group)
{
    _Alignas(CACHE_LINE_BYTES) float weights[QUERY_ROWS * CHUNK_POSITIONS];
    weigh_group(group, weights);

    struct value_product product = {
        .group = group,
        .weights = weights,
        .sums = group->scratch->sums + group->first * group->scratch->padded_size,
        .positions = {0, CHUNK_POSITIONS},
    };
    if (group->span->is_whole) {
        multiply_values(&product, group->count);
        return;
    }

    struct position_range *common = &product.positions;
    for (size_t q = 0; q < group->count; q++) {
        struct position_range seen = seen_in_chunk(group->tile, group->span, group->first + q);
        common->start = (uint32_t)size_max(common->start, seen.start);
        common->end = (uint32_t)size_min(common->end, seen.end);
    }
    common->start = (uint32_t)size_min(common->start, common->end);

    mix_alone(product, (struct position_range){0, common->start});
    multiply_values(&product, group->count);
    mix_alone(product, (struct position_range){common->end, CHUNK_POSITIONS});
}

enum head_part {
    PART_KEYS,
    PART_VALUES,
};

static inline void find_parts(const struct attention_tile *tile, enum head_part part, size_t span,
                              const float **blocks)
{
    const char *heads[CHUNK_BLOCKS];
    find_heads(tile, span, heads);
    for (size_t block = 0; block < CHUNK_BLOCKS; block++) {
        blocks[block] =
            (const float *)(heads[block] + part * float_cache_head_bytes(tile->head_size, 0));
    }
}

/* All the keys are read first, then all the values, and then the next tile's keys. */
static inline void find_next_parts(const struct attention_tile *tile, enum head_part part,
                                   size_t span, const float **blocks)
{
    if (span + 1 < tile->span_count) {
        find_parts(tile, part, span + 1, blocks);
    } else if (part == PART_KEYS) {
        find_parts(tile, PART_VALUES, 0, blocks);
    } else {
        find_parts(tile, PART_KEYS, tile->span_count, blocks);
    }
}

static void pass_over(const struct attention_tile *tile, const struct float_scratch *scratch,
                      enum head_part part)
{
    struct query_group group = {.tile = tile, .scratch = scratch, .scores = tile->scores};

    for (size_t span = 0; span < tile->span_count; span++) {
        const float *next[CHUNK_BLOCKS];
        find_next_parts(tile, part, span, next);
        find_parts(tile, part, span, group.blocks);
        group.span = &tile->spans[span];
        group.first = group.span->first_query;

        size_t end = group.first + group.span->query_count;
        size_t group_count = size_divide_up(group.span->query_count, QUERY_ROWS);
        for (size_t i = 0; i < group_count; i++) {
            /* The groups share the fetching out, so that none waits long for it. */
            for (size_t block = 0; block < CHUNK_BLOCKS; block++) {
                bool fetches = block * group_count / CHUNK_BLOCKS == i;
                group.ahead[block] = fetches ? next[block] : group.blocks[block];
            }

            group.count = size_min(QUERY_ROWS, end - group.first);
            if (part == PART_KEYS) {
                score_group(&group);
            } else {
                mix_group(&group);
            }
            group.first += group.count;
            group.scores += group.count * CHUNK_POSITIONS;
        }
    }
}

static void attend(const struct attention_tile *tile)
{
    struct scratch_divider divider = {.memory = tile->scratch};
    struct float_scratch scratch = divide_scratch(&divider, tile->head_size);
    size_t stride = scratch.padded_size;

    for (size_t query = 0; query < tile->query_count; query++) {
        memcpy(scratch.queries + query * stride, tile->queries[query],
               tile->head_size * sizeof(float));
        simd_store(scratch.largest + query * SIMD_WIDTH, simd_splat(-INFINITY));
    }
    pass_over(tile, &scratch, PART_KEYS);

    for (size_t query = 0; query < tile->query_count; query++) {
        float *largest = scratch.largest + query * SIMD_WIDTH;
        simd_store(largest, simd_splat(simd_largest(simd_load(largest))));
    }
    memset(scratch.totals, 0, tile->query_count * SIMD_WIDTH * sizeof(float));
    memset(scratch.sums, 0, tile->query_count * stride * sizeof(float));
    pass_over(tile, &scratch, PART_VALUES);

    for (size_t query = 0; query < tile->query_count; query++) {
        f32x16 total = simd_splat(simd_sum(simd_load(scratch.totals + query * SIMD_WIDTH)));
        if (tile->sinks[query] != NULL) {
            f32x16 largest = simd_load(scratch.largest + query * SIMD_WIDTH);
            total = simd_add(total, simd_exp(simd_sub(simd_splat(*tile->sinks[query]), largest)));
        }
        for (size_t d = 0; d < tile->head_size; d += SIMD_WIDTH) {
            f32x16 mix = simd_div(simd_load(scratch.sums + query * stride + d), total);
            simd_store_first(tile->outs[query] + d, size_min(SIMD_WIDTH, tile->head_size - d), mix);
        }
    }
}
