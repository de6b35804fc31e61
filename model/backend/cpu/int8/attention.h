/* Attention in integers, in one pass over the cache. See table.h for what it needs.
 *
 * For each chunk, q · k is an integer product. Scores are kept as powers of two, and each has its
 * value's exponent added, so that the values' scales go into the weights. The weights are rounded
 * to bytes, the largest to 255, and so P · V is an integer product too. A running softmax adds up
 * the chunks of a segment, and segments are folded from left to right: a device may compute them
 * apart. */
#pragma once

#include <float.h>
#include <math.h>
#include <string.h>

#include "model/backend/cpu/int8/cache_store.h"
#include "model/backend/cpu/kernels/spans.h"

_Static_assert((int)CHUNK_POSITIONS == (int)INT8_BLOCK, "a chunk's weights are one block");
_Static_assert((int)CHUNK_BLOCKS == (int)PREFETCH_STREAMS, "each block is a stream");

enum {
    SEGMENT_POSITIONS = 2048,
    /* A chunk's base lies this many powers of two below its largest weight. */
    WEIGHT_OCTAVES = 60,
    /* Vectors and tiles of queries start anywhere, and so reach past the last. */
    QUERY_CAPACITY = TILE_MAX_QUERIES + INT8_ROW_GROUP,
    QUERY_BLOCK_STRIDE = QUERY_CAPACITY * INT8_BLOCK,
    BATCH_CAPACITY = (BATCH_QUERIES + SIMD_WIDTH - 1) / SIMD_WIDTH * SIMD_WIDTH,
    /* The pieces of attend_batch, before each of which some of the next span is fetched. */
    BATCH_PHASES = 5,
    /* A block's values for one strip of dimensions. */
    VALUE_PIECE_BYTES = KV_BLOCK_TOKENS * INT8_STRIP_COLUMNS,
};

/* For each query, weighted values and their total weight, both in units of 2^base. */
struct softmax_state {
    float *bases;
    float *totals; /* [SIMD_WIDTH], by position mod 16 */
    float *sums;   /* [padded size] */
};

/* A span's keys and values, as operands. */
struct chunk {
    int8_t *keys;
    int8_t *values;
    f32x16 key_scales[CHUNK_BLOCKS];
    f32x16 value_exponents[CHUNK_BLOCKS];
    f32x16 value_factors[CHUNK_BLOCKS]; /* 2^-exponent */
    int32_t key_starts[CHUNK_POSITIONS];
};

struct byte_scratch {
    size_t padded_size;
    size_t block_count; /* of a head's dimensions */

    float *head; /* whole blocks, and room for as many bytes */
    uint8_t *queries;
    float *query_scales;
    struct softmax_state segment;
    struct softmax_state folded; /* the segments before it */

    struct chunk *chunk;
    int32_t *sums; /* of either product for a batch; the scores take the place of the first's */
    uint8_t *weights;
};

static struct softmax_state take_state(struct scratch_divider *divider, size_t padded_size)
{
    const size_t column_bytes = QUERY_CAPACITY * sizeof(float);
    struct softmax_state state;
    state.bases = scratch_take(divider, column_bytes);
    state.totals = scratch_take(divider, SIMD_WIDTH * column_bytes);
    state.sums = scratch_take(divider, padded_size * column_bytes);
    return state;
}

static struct byte_scratch divide_scratch(struct scratch_divider *divider, size_t head_size,
                                          struct chunk *chunk)
{
    size_t depth = size_round_up(head_size, INT8_BLOCK);
    struct byte_scratch scratch = {
        .padded_size = head_padded_size(head_size),
        .block_count = depth / INT8_BLOCK,
        .chunk = chunk,
    };

    scratch.head = scratch_take(divider, depth * (sizeof(float) + 1));
    scratch.queries = scratch_take(divider, QUERY_CAPACITY * depth);
    scratch.query_scales = scratch_take(divider, QUERY_CAPACITY * sizeof(float));
    scratch.segment = take_state(divider, scratch.padded_size);
    scratch.folded = take_state(divider, scratch.padded_size);

    chunk->keys = scratch_take(divider, CHUNK_POSITIONS * depth);
    chunk->values = scratch_take(divider, CHUNK_POSITIONS * depth);
    scratch.sums = scratch_take(divider, BATCH_QUERIES * depth * sizeof(int32_t));
    scratch.weights = scratch_take(divider, (size_t)BATCH_QUERIES * CHUNK_POSITIONS);
    return scratch;
}

static size_t scratch_bytes(size_t head_size)
{
    struct scratch_divider divider = {0};
    struct chunk chunk;
    divide_scratch(&divider, head_size, &chunk);
    return divider.used_bytes;
}

static inline void copy_lines(int8_t *to, const int8_t *from, size_t size)
{
    for (size_t i = 0; i < size; i += CACHE_LINE_BYTES) {
        simd_store((float *)(to + i), simd_load((const float *)(from + i)));
    }
}

static void gather_block(const struct byte_scratch *scratch, size_t block,
                         const struct byte_head *head)
{
    struct chunk *chunk = scratch->chunk;
    chunk->key_scales[block] = simd_load(head->key_scales);
    chunk->value_exponents[block] = simd_load(head->value_exponents);
    chunk->value_factors[block] =
        power_of_two(simd_sub(simd_splat(0.0F), chunk->value_exponents[block]));

    size_t key_bytes = scratch->padded_size * KV_BLOCK_TOKENS;
    for (size_t first = 0; first < key_bytes; first += INT8_STRIP_BYTES) {
        copy_lines(chunk->keys + first * CHUNK_BLOCKS + block * INT8_STRIP_BYTES,
                   head->numbers + first, size_min(INT8_STRIP_BYTES, key_bytes - first));
    }
    for (size_t first = 0; first < key_bytes; first += VALUE_PIECE_BYTES) {
        copy_lines(chunk->values + first * CHUNK_BLOCKS + block * VALUE_PIECE_BYTES,
                   head->numbers + key_bytes + first, VALUE_PIECE_BYTES);
    }
}

/* The keys times a query of zeros, whose bytes are all INT8_ROW_OFFSET, and negated. */
static void find_key_starts(const struct byte_scratch *scratch)
{
    _Alignas(CACHE_LINE_BYTES) uint8_t offsets[INT8_BLOCK];
    memset(offsets, INT8_ROW_OFFSET, sizeof offsets);
    struct dots dots = {
        .rows = offsets,
        .row_count = 1,
        .block_count = scratch->block_count,
        .columns = scratch->chunk->keys,
        .strip_count = CHUNK_BLOCKS,
        .sums = scratch->chunk->key_starts,
    };
    vector_dots(&dots);

    for (size_t position = 0; position < CHUNK_POSITIONS; position++) {
        scratch->chunk->key_starts[position] = -scratch->chunk->key_starts[position];
    }
}

/* Some queries of a span. */
struct query_batch {
    const struct attention_tile *tile;
    const struct byte_scratch *scratch;
    const struct attention_span *span;
    size_t first;
    size_t count;

    /* For each query: its base in this chunk, and what its sums so far and this chunk's are
     * multiplied by. */
    float bases[BATCH_CAPACITY];
    float old_factors[BATCH_CAPACITY];
    float new_factors[BATCH_CAPACITY];
};

/* Inlined with a constant `is_whole`, as is round_weights. */
static inline __attribute__((always_inline)) void scale_scores(struct query_batch *batch,
                                                               const bool is_whole)
{
    const struct chunk *chunk = batch->scratch->chunk;
    const float *query_scales = batch->scratch->query_scales + batch->first;
    int32_t *sums = batch->scratch->sums;

    for (size_t q = 0; q < batch->count; q++) {
        f32x16 query_scale = simd_splat(query_scales[q]);
        f32x16 scores[CHUNK_BLOCKS];

#pragma GCC unroll 4
        for (size_t b = 0; b < CHUNK_BLOCKS; b++) {
            size_t index = q * CHUNK_POSITIONS + b * SIMD_WIDTH;
            f32x16 dots = simd_mul(simd_load_integers(sums + index), chunk->key_scales[b]);
            scores[b] = simd_fma(dots, query_scale, chunk->value_exponents[b]);
            if (!is_whole) {
                struct position_range seen =
                    seen_in_chunk(batch->tile, batch->span, batch->first + q);
                scores[b] = keep_seen(scores[b], b, seen, -INFINITY);
            }
            simd_store((float *)sums + index, scores[b]);
        }

        f32x16 largest = simd_max(simd_max(scores[0], scores[1]), simd_max(scores[2], scores[3]));
        batch->bases[q] = simd_largest(largest) - (float)WEIGHT_OCTAVES;
    }
}

/* Raises the running bases to this chunk's, where those are higher. */
static void raise_bases(struct query_batch *batch)
{
    for (size_t q = 0; q < batch->count; q += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, batch->count - q);
        float *running = batch->scratch->segment.bases + batch->first + q;
        f32x16 old = simd_load_first(running, count, 0.0F);
        f32x16 new = simd_load_first(batch->bases + q, count, 0.0F);
        f32x16 raised = simd_max(old, new);

        simd_store_first(running, count, raised);
        simd_store(batch->old_factors + q, power_of_two(simd_sub(old, raised)));
        simd_store(batch->new_factors + q, power_of_two(simd_sub(new, raised)));
    }
}

/* 255 × 2^(octaves - WEIGHT_OCTAVES) within 0.3%, which is as much as a byte keeps. */
static inline f32x16 weight_from(f32x16 octaves)
{
    const float unit = 255.0F / (float)(UINT64_C(1) << WEIGHT_OCTAVES);
    octaves = simd_max(simd_splat(0.0F), octaves);
    f32x16 fraction = simd_fraction(octaves);
    f32x16 series =
        simd_fma(fraction, simd_splat(0.33984375F * unit), simd_splat(0.66015625F * unit));
    return simd_scale(simd_fma(fraction, series, simd_splat(unit)), octaves);
}

static inline __attribute__((always_inline)) void round_weights(const struct query_batch *batch,
                                                                const bool is_whole)
{
    const struct chunk *chunk = batch->scratch->chunk;
    const float *all_scores = (const float *)batch->scratch->sums;
    uint8_t *bytes = batch->scratch->weights;
    float *totals = batch->scratch->segment.totals + batch->first * SIMD_WIDTH;

    for (size_t q = 0; q < batch->count; q++) {
        f32x16 base = simd_splat(batch->bases[q]);
        f32x16 weights[CHUNK_BLOCKS];
        f32x16 total = simd_splat(0.0F);

#pragma GCC unroll 4
        for (size_t b = 0; b < CHUNK_BLOCKS; b++) {
            f32x16 scores = simd_load(all_scores + q * CHUNK_POSITIONS + b * SIMD_WIDTH);
            f32x16 factors = chunk->value_factors[b];
            if (!is_whole) {
                struct position_range seen =
                    seen_in_chunk(batch->tile, batch->span, batch->first + q);
                factors = keep_seen(factors, b, seen, 0.0F);
            }
            weights[b] = weight_from(simd_sub(scores, base));
            total = simd_fma(weights[b], factors, total);
        }
        simd_store_bytes(bytes + q * CHUNK_POSITIONS, weights);

        float *running = totals + q * SIMD_WIDTH;
        f32x16 old = simd_mul(simd_load(running), simd_splat(batch->old_factors[q]));
        simd_store(running, simd_fma(total, simd_splat(batch->new_factors[q]), old));
    }
}

static void add_mixes(const struct query_batch *batch)
{
    const size_t padded_size = batch->scratch->padded_size;
    const int32_t *mixes = batch->scratch->sums;
    float *sums = batch->scratch->segment.sums + batch->first * padded_size;

    for (size_t q = 0; q < batch->count; q++) {
        f32x16 old_factor = simd_splat(batch->old_factors[q]);
        f32x16 new_factor = simd_splat(batch->new_factors[q]);
        for (size_t d = q * padded_size; d < (q + 1) * padded_size; d += SIMD_WIDTH) {
            f32x16 old = simd_mul(simd_load(sums + d), old_factor);
            simd_store(sums + d, simd_fma(simd_load_integers(mixes + d), new_factor, old));
        }
    }
}

static void attend_batch(struct query_batch *batch, struct prefetcher *prefetcher)
{
    const struct byte_scratch *scratch = batch->scratch;
    prefetcher_step(prefetcher);
    multiply_dots(&(struct dots){
        .rows = scratch->queries + batch->first * INT8_BLOCK,
        .row_count = batch->count,
        .block_stride = QUERY_BLOCK_STRIDE,
        .block_count = scratch->block_count,
        .columns = scratch->chunk->keys,
        .strip_count = CHUNK_BLOCKS,
        .starts = scratch->chunk->key_starts,
        .sums = scratch->sums,
    });

    prefetcher_step(prefetcher);
    if (batch->span->is_whole) {
        scale_scores(batch, true);
        raise_bases(batch);
        prefetcher_step(prefetcher);
        round_weights(batch, true);
    } else {
        scale_scores(batch, false);
        raise_bases(batch);
        prefetcher_step(prefetcher);
        round_weights(batch, false);
    }

    prefetcher_step(prefetcher);
    multiply_dots(&(struct dots){
        .rows = scratch->weights,
        .row_count = batch->count,
        .block_count = 1,
        .columns = scratch->chunk->values,
        .strip_count = scratch->padded_size / INT8_STRIP_COLUMNS,
        .sums = scratch->sums,
    });
    prefetcher_step(prefetcher);
    add_mixes(batch);
}

static void clear_state(struct softmax_state state, size_t padded_size, size_t first, size_t count)
{
    for (size_t query = first; query < first + count; query++) {
        state.bases[query] = -FLT_MAX;
    }
    memset(state.totals + first * SIMD_WIDTH, 0, count * SIMD_WIDTH * sizeof(float));
    memset(state.sums + first * padded_size, 0, count * padded_size * sizeof(float));
}

static inline void fold_vector(float *old, f32x16 old_factor, const float *new, f32x16 new_factor)
{
    simd_store(old, simd_fma(simd_load(new), new_factor, simd_mul(simd_load(old), old_factor)));
}

/* Adds these queries' segment to those before it, and starts another. */
static void fold_segment(const struct byte_scratch *scratch, size_t first, size_t count)
{
    struct softmax_state old = scratch->folded;
    struct softmax_state new = scratch->segment;
    size_t padded_size = scratch->padded_size;

    for (size_t query = first; query < first + count; query++) {
        float raised = old.bases[query] > new.bases[query] ? old.bases[query] : new.bases[query];
        f32x16 old_factor = power_of_two(simd_splat(old.bases[query] - raised));
        f32x16 new_factor = power_of_two(simd_splat(new.bases[query] - raised));
        old.bases[query] = raised;

        size_t lanes = query * SIMD_WIDTH;
        fold_vector(old.totals + lanes, old_factor, new.totals + lanes, new_factor);
        for (size_t d = query * padded_size; d < (query + 1) * padded_size; d += SIMD_WIDTH) {
            fold_vector(old.sums + d, old_factor, new.sums + d, new_factor);
        }
    }
    clear_state(new, padded_size, first, count);
}

static void attend_span(const struct attention_tile *tile, const struct byte_scratch *scratch,
                        size_t index)
{
    const struct attention_span *span = &tile->spans[index];
    if (span->first_position > 0 && span->first_position % SEGMENT_POSITIONS == 0) {
        fold_segment(scratch, span->first_query, span->query_count);
    }

    size_t batch_count = size_divide_up(span->query_count, BATCH_QUERIES);
    struct prefetcher prefetcher;
    find_heads(tile, index + 1, prefetcher.streams);
    prefetcher_start_streams(&prefetcher, byte_cache_head_bytes(tile->head_size, KV_BLOCK_TOKENS),
                             CHUNK_BLOCKS + 1 + BATCH_PHASES * batch_count);

    const char *heads[CHUNK_BLOCKS];
    find_heads(tile, index, heads);
    for (size_t block = 0; block < CHUNK_BLOCKS; block++) {
        prefetcher_step(&prefetcher);
        if (block < span->block_count) {
            gather_block(scratch, block, (const struct byte_head *)heads[block]);
        }
    }
    prefetcher_step(&prefetcher);
    find_key_starts(scratch);

    struct query_batch batch;
    batch.tile = tile;
    batch.scratch = scratch;
    batch.span = span;
    for (size_t i = 0; i < batch_count; i++) {
        batch.first = span->first_query + i * BATCH_QUERIES;
        batch.count = size_min(BATCH_QUERIES, span->query_count - i * BATCH_QUERIES);
        attend_batch(&batch, &prefetcher);
    }
}

static void quantise_query(const struct attention_tile *tile, const struct byte_scratch *scratch,
                           size_t query)
{
    float *head = scratch->head;
    copy_head(head, tile->queries[query], tile->head_size);
    for (size_t d = 0; tile->keys.spreads != NULL && d < tile->head_size; d += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, tile->head_size - d);
        f32x16 spreads = simd_load_first(tile->keys.spreads + d, count, 0.0F);
        simd_store(head + d, simd_mul(simd_load(head + d), spreads));
    }

    uint8_t *bytes = scratch->queries + query * INT8_BLOCK;
    float scale = quantise(head, scratch->padded_size, bytes, QUERY_BLOCK_STRIDE);
    scratch->query_scales[query] = scale * (tile->scale * 1.44269504F);
}

/* In units of 2^base. The keys' centres lowered all of the query's other scores alike, so the sink
 * is lowered by as much. */
static f32x16 sink_weight(const struct attention_tile *tile, size_t query, float base)
{
    f32x16 lowered = simd_splat(0.0F);
    for (size_t d = 0; tile->keys.centres != NULL && d < tile->head_size; d += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, tile->head_size - d);
        lowered = simd_fma(simd_load_first(tile->queries[query] + d, count, 0.0F),
                           simd_load_first(tile->keys.centres + d, count, 0.0F), lowered);
    }

    float score = (*tile->sinks[query] - simd_sum(lowered) * tile->scale) * 1.44269504F;
    f32x16 share = power_of_two(simd_splat(score - (base + (float)WEIGHT_OCTAVES)));
    return simd_mul(share, simd_splat(255.0F));
}

static void store_mix(const struct attention_tile *tile, const struct byte_scratch *scratch,
                      size_t query)
{
    struct softmax_state state = scratch->segment;
    if (tile->seen[query].end > SEGMENT_POSITIONS) {
        fold_segment(scratch, query, 1);
        state = scratch->folded;
    }

    float *sums = state.sums + query * scratch->padded_size;
    rotate_back(sums, scratch->padded_size);

    f32x16 total = simd_splat(simd_sum(simd_load(state.totals + query * SIMD_WIDTH)));
    if (tile->sinks[query] != NULL) {
        total = simd_add(total, sink_weight(tile, query, state.bases[query]));
    }

    f32x16 factor = simd_div(simd_splat(1.0F), total);
    for (size_t d = 0; d < tile->head_size; d += SIMD_WIDTH) {
        simd_store_first(tile->outs[query] + d, size_min(SIMD_WIDTH, tile->head_size - d),
                         simd_mul(simd_load(sums + d), factor));
    }
}

static void attend(const struct attention_tile *tile)
{
    struct chunk chunk = {0};
    struct scratch_divider divider = {.memory = tile->scratch};
    struct byte_scratch scratch = divide_scratch(&divider, tile->head_size, &chunk);

    for (size_t query = 0; query < tile->query_count; query++) {
        quantise_query(tile, &scratch, query);
        if (tile->seen[query].end > SEGMENT_POSITIONS) {
            clear_state(scratch.folded, scratch.padded_size, query, 1);
        }
    }
    clear_state(scratch.segment, scratch.padded_size, 0, tile->query_count);

    prepare_dots(tile->query_count);
    for (size_t span = 0; span < tile->span_count; span++) {
        attend_span(tile, &scratch, span);
    }

    for (size_t query = 0; query < tile->query_count; query++) {
        store_mix(tile, &scratch, query);
    }
}
