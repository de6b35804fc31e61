/* Attention over the paged cache. The including file chooses the vector operations, and
 * QUERY_VECTORS: how many vectors each query of a full tile keeps in registers.
 *
 * Prefill, decoding and shared prefixes are all this one computation: q · k serial over the head,
 * a two-pass softmax whose vector element is the position mod 16, and P · V serial over positions.
 * Queries load the positions that they all see once, and take the others alone, in order, with the
 * same running sums. Partial results are never merged, so a query's bits do not depend on its
 * company. */
#pragma once

#include <math.h>
#include <string.h>

#include "base/bounds.h"
#include "base/simd/exp.h"
#include "model/backend/cpu/kernels/kernels.h"

_Static_assert((int)KV_BLOCK_TOKENS == (int)SIMD_WIDTH, "a block's scores are one vector");

enum {
    /* A query alone needs this many independent sums to keep the multipliers busy. */
    ALONE_VECTORS = 4
};

/* Which of a tile's queries work together: all, or only `first`. In a tile that is not full, the
 * last query stands in for the missing ones, and so writes the same results more than once. */
static inline size_t member(const struct attention_tile *tile, size_t first, size_t index)
{
    return size_min(first + index, tile->query_count - 1);
}

/* Keys and values alternate in memory, head after head, and are read in that order. */
static inline void prefetch_next_part(const struct attention_tile *tile, const float *reading)
{
    __builtin_prefetch(reading + tile->padded_size * KV_BLOCK_TOKENS, 0, 2);
}

/* Scores `blocks` blocks for `queries` queries; both are constants once this is inlined. */
static inline __attribute__((always_inline)) void score_blocks(const struct attention_tile *tile,
                                                               size_t first, const size_t queries,
                                                               size_t first_block,
                                                               const size_t blocks)
{
    f32x16 sums[TILE_MAX_QUERIES][ALONE_VECTORS];
    const float *keys[ALONE_VECTORS];

#pragma GCC unroll 4
    for (size_t b = 0; b < blocks; b++) {
        keys[b] = tile->cache + tile->tables[first][first_block + b] * tile->block_stride;
#pragma GCC unroll 4
        for (size_t q = 0; q < queries; q++) {
            sums[q][b] = simd_splat(0.0F);
        }
    }

    for (size_t d = 0; d < tile->head_size; d++) {
#pragma GCC unroll 4
        for (size_t b = 0; b < blocks; b++) {
            f32x16 key = simd_load(keys[b] + d * KV_BLOCK_TOKENS);
            prefetch_next_part(tile, keys[b] + d * KV_BLOCK_TOKENS);
#pragma GCC unroll 4
            for (size_t q = 0; q < queries; q++) {
                f32x16 query = simd_splat(tile->queries[member(tile, first, q)][d]);
                sums[q][b] = simd_fma(query, key, sums[q][b]);
            }
        }
    }

#pragma GCC unroll 4
    for (size_t q = 0; q < queries; q++) {
        float *scores = tile->scores[member(tile, first, q)] + first_block * KV_BLOCK_TOKENS;
#pragma GCC unroll 4
        for (size_t b = 0; b < blocks; b++) {
            simd_store(scores + b * KV_BLOCK_TOKENS, simd_mul(sums[q][b], simd_splat(tile->scale)));
        }
    }
}

static void score_together(const struct attention_tile *tile, size_t block, size_t end)
{
    for (; block + QUERY_VECTORS <= end; block += QUERY_VECTORS) {
        score_blocks(tile, 0, TILE_MAX_QUERIES, block, QUERY_VECTORS);
    }
    for (; block < end; block++) {
        score_blocks(tile, 0, TILE_MAX_QUERIES, block, 1);
    }
}

static void score_alone(const struct attention_tile *tile, size_t query, size_t start, size_t end)
{
    for (; start + ALONE_VECTORS <= end; start += ALONE_VECTORS) {
        score_blocks(tile, query, 1, start, ALONE_VECTORS);
    }

#pragma GCC unroll 4
    for (size_t blocks = 1; blocks < ALONE_VECTORS; blocks++) {
        if (start + blocks == end) {
            score_blocks(tile, query, 1, start, blocks);
        }
    }
}

/* Turns the scores of [start, length) into unnormalised weights, and returns their sum. */
static float exponentiate(float *scores, size_t start, size_t length)
{
    size_t first = start - start % SIMD_WIDTH;
    for (size_t i = first; i < start; i++) {
        scores[i] = -INFINITY;
    }

    f32x16 largest = simd_splat(-INFINITY);
    for (size_t i = first; i < length; i += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, length - i);
        largest = simd_max(largest, simd_load_first(scores + i, count, -INFINITY));
    }
    largest = simd_splat(simd_largest(largest));

    f32x16 total = simd_splat(0.0F);
    for (size_t i = first; i < length; i += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, length - i);
        f32x16 weight = simd_exp(simd_sub(simd_load_first(scores + i, count, -INFINITY), largest));
        simd_store(scores + i, weight);
        total = simd_add(total, weight);
    }
    return simd_sum(total);
}

/* The positions [start, end), and the head's dimensions from `offset`. */
struct value_span {
    size_t start;
    size_t end;
    size_t offset;
};

/* Adds weighted values to `vectors` vectors of the sums of `queries` queries; both are constants
 * once this is inlined. */
static inline __attribute__((always_inline)) void mix_values(const struct attention_tile *tile,
                                                             size_t first, const size_t queries,
                                                             struct value_span span,
                                                             const size_t vectors)
{
    f32x16 sums[TILE_MAX_QUERIES][ALONE_VECTORS];

#pragma GCC unroll 4
    for (size_t q = 0; q < queries; q++) {
        const float *from = tile->sums[member(tile, first, q)] + span.offset;
#pragma GCC unroll 4
        for (size_t v = 0; v < vectors; v++) {
            sums[q][v] = simd_load(from + v * SIMD_WIDTH);
        }
    }

    const float *values = tile->cache + tile->padded_size * KV_BLOCK_TOKENS + span.offset;
    for (size_t position = span.start; position < span.end;) {
        size_t block = position / KV_BLOCK_TOKENS;
        size_t end = size_min(span.end, (block + 1) * KV_BLOCK_TOKENS);
        const float *row = values + tile->tables[first][block] * tile->block_stride +
                           position % KV_BLOCK_TOKENS * tile->padded_size;

        for (; position < end; position++, row += tile->padded_size) {
#pragma GCC unroll 4
            for (size_t v = 0; v < vectors; v++) {
                f32x16 value = simd_load(row + v * SIMD_WIDTH);
                prefetch_next_part(tile, row + v * SIMD_WIDTH);
#pragma GCC unroll 4
                for (size_t q = 0; q < queries; q++) {
                    f32x16 weight = simd_splat(tile->scores[member(tile, first, q)][position]);
                    sums[q][v] = simd_fma(weight, value, sums[q][v]);
                }
            }
        }
    }

#pragma GCC unroll 4
    for (size_t q = 0; q < queries; q++) {
        float *to = tile->sums[member(tile, first, q)] + span.offset;
#pragma GCC unroll 4
        for (size_t v = 0; v < vectors; v++) {
            simd_store(to + v * SIMD_WIDTH, sums[q][v]);
        }
    }
}

static void mix_together(const struct attention_tile *tile, size_t start, size_t end)
{
    const size_t step = (size_t)QUERY_VECTORS * SIMD_WIDTH;
    struct value_span span = {.start = start, .end = end};
    for (; span.offset + step <= tile->padded_size; span.offset += step) {
        mix_values(tile, 0, TILE_MAX_QUERIES, span, QUERY_VECTORS);
    }
    for (; span.offset < tile->padded_size; span.offset += SIMD_WIDTH) {
        mix_values(tile, 0, TILE_MAX_QUERIES, span, 1);
    }
}

static void mix_alone(const struct attention_tile *tile, size_t query, size_t start, size_t end)
{
    if (start == end) {
        return;
    }

    const size_t step = (size_t)ALONE_VECTORS * SIMD_WIDTH;
    struct value_span span = {.start = start, .end = end};
    for (; span.offset + step <= tile->padded_size; span.offset += step) {
        mix_values(tile, query, 1, span, ALONE_VECTORS);
    }
    for (; span.offset < tile->padded_size; span.offset += SIMD_WIDTH) {
        mix_values(tile, query, 1, span, 1);
    }
}

static void store_mix(const struct attention_tile *tile, size_t query, float total)
{
    for (size_t d = 0; d < tile->head_size; d += SIMD_WIDTH) {
        f32x16 mix = simd_div(simd_load(tile->sums[query] + d), simd_splat(total));
        simd_store_first(tile->outs[query] + d, size_min(SIMD_WIDTH, tile->head_size - d), mix);
    }
}

/* The positions that every query sees, in the same blocks; they may be none. */
static struct value_span common_span(const struct attention_tile *tile)
{
    struct value_span common = {.end = tile->shared_blocks * KV_BLOCK_TOKENS};
    for (size_t query = 0; query < tile->query_count; query++) {
        common.start = size_max(common.start, tile->starts[query]);
        common.end = size_min(common.end, tile->lengths[query]);
    }
    return common;
}

static void attend(const struct attention_tile *tile)
{
    struct value_span common = common_span(tile);
    bool has_common = common.start < common.end;
    if (has_common) {
        score_together(tile, common.start / KV_BLOCK_TOKENS,
                       size_divide_up(common.end, KV_BLOCK_TOKENS));
    }

    float totals[TILE_MAX_QUERIES];
    for (size_t query = 0; query < tile->query_count; query++) {
        size_t start = tile->starts[query];
        size_t end_block = size_divide_up(tile->lengths[query], KV_BLOCK_TOKENS);
        if (has_common) {
            score_alone(tile, query, start / KV_BLOCK_TOKENS, common.start / KV_BLOCK_TOKENS);
            score_alone(tile, query, size_divide_up(common.end, KV_BLOCK_TOKENS), end_block);
        } else {
            score_alone(tile, query, start / KV_BLOCK_TOKENS, end_block);
        }

        totals[query] = exponentiate(tile->scores[query], start, tile->lengths[query]);
        memset(tile->sums[query], 0, tile->padded_size * sizeof(float));
        mix_alone(tile, query, start, has_common ? common.start : tile->lengths[query]);
    }

    if (has_common) {
        mix_together(tile, common.start, common.end);
    }
    for (size_t query = 0; query < tile->query_count; query++) {
        if (has_common) {
            mix_alone(tile, query, common.end, tile->lengths[query]);
        }
        store_mix(tile, query, totals[query]);
    }
}
