/* What the attention kernels of both precisions do with spans. The including file chooses the
 * vector operations. */
#pragma once

#include "base/bounds.h"
#include "model/backend/cpu/kernels/kernels.h"

_Static_assert((int)KV_BLOCK_TOKENS == (int)SIMD_WIDTH, "a block's scores are one vector");

/* Divides a thread's scratch memory. Without memory it only adds up the sizes. */
struct scratch_divider {
    char *memory;
    size_t used_bytes;
};

static inline void *scratch_take(struct scratch_divider *divider, size_t size)
{
    char *taken = divider->memory != NULL ? divider->memory + divider->used_bytes : NULL;
    divider->used_bytes += size_round_up(size, CACHE_LINE_BYTES);
    return taken;
}

/* The part of a span's chunk that a query sees, counted from the chunk's start. */
static inline struct position_range seen_in_chunk(const struct attention_tile *tile,
                                                  const struct attention_span *span, size_t query)
{
    struct position_range seen = tile->seen[query];
    return (struct position_range){
        .start = (uint32_t)size_max(seen.start, span->first_position) - span->first_position,
        .end = (uint32_t)size_min(seen.end - span->first_position, CHUNK_POSITIONS),
    };
}

/* Takes a number for each position of one block of a chunk, and replaces those not seen. */
static inline f32x16 keep_seen(f32x16 numbers, size_t block, struct position_range seen, float fill)
{
    static const float slots[SIMD_WIDTH] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    f32x16 places = simd_add(simd_load(slots), simd_splat((float)(block * KV_BLOCK_TOKENS)));

    numbers = simd_select_less(places, simd_splat((float)seen.end), numbers, simd_splat(fill));
    return simd_select_less(places, simd_splat((float)seen.start), simd_splat(fill), numbers);
}

/* The tile's head in the blocks of one of its spans. Past the last, it is what follows the tile. */
static inline void find_heads(const struct attention_tile *tile, size_t index, const char **heads)
{
    bool is_own = index < tile->span_count;
    const struct attention_span *span = is_own ? &tile->spans[index] : tile->next_span;
    const char *cache = is_own ? tile->cache : tile->next_cache;

#pragma GCC unroll 4
    for (size_t block = 0; block < CHUNK_BLOCKS; block++) {
        heads[block] = cache + span->blocks[block] * tile->block_stride;
    }
}
