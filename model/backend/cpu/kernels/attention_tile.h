/* What the attention kernels of every precision are given.
 *
 * A tile is some queries of one key and value head. The positions are cut into chunks, at absolute
 * places. A span is one chunk together with neighbouring queries that have the same blocks for it,
 * so the rows of a prompt, and sequences with a common prefix, read those blocks once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/backend/pass.h"

enum {
    CHUNK_BLOCKS = 4,
    CHUNK_POSITIONS = CHUNK_BLOCKS * KV_BLOCK_TOKENS,
    TILE_MAX_QUERIES = 96,
};

/* The positions [start, end). */
struct position_range {
    uint32_t start;
    uint32_t end;
};

struct attention_span {
    uint32_t first_position; /* of the chunk */
    uint16_t first_query;    /* within the tile */
    uint16_t query_count;

    /* Whether every query sees all of the chunk. If not, the rest of a block may hold anything. */
    bool is_whole;
    uint8_t block_count; /* up to the last that any query sees */

    /* Where no query sees a block, another of the span's stands in its place. */
    block_id blocks[CHUNK_BLOCKS];
};

/* What the architecture says of one head's keys; see `struct attention`. Both may be NULL. */
struct key_statistics {
    const float *centres;
    const float *spreads;
};

struct attention_tile {
    size_t query_count;
    const float *queries[TILE_MAX_QUERIES];
    float *outs[TILE_MAX_QUERIES];
    struct position_range seen[TILE_MAX_QUERIES];
    const float *sinks[TILE_MAX_QUERIES]; /* of each query's head, or NULL */

    const struct attention_span *spans; /* in the order of their chunks */
    size_t span_count;

    const char *cache; /* this head's part of block 0 */
    size_t block_stride;

    /* What the thread will probably read after this tile. */
    const struct attention_span *next_span;
    const char *next_cache;

    size_t head_size;
    float scale;
    struct key_statistics keys;

    void *scratch;
    float *scores; /* if the kernels keep them: CHUNK_POSITIONS for each query of each span */
};

/* One position of one head, on its way into the cache. */
struct cache_entry {
    const float *key;
    const float *value;
    size_t head_size;
    struct key_statistics keys;

    char *head; /* its part of the block */
    size_t slot;
    const char *later_head; /* of an entry that will be stored soon */
    void *scratch;
};

struct attention_kernels {
    /* How many bytes of a head's part of a block hold its first `token_count` positions. */
    size_t (*head_bytes)(size_t head_size, size_t token_count);
    size_t (*scratch_bytes)(size_t head_size); /* for each thread */
    size_t tile_queries;                       /* the most, up to TILE_MAX_QUERIES */
    bool keeps_scores;

    void (*store)(const struct cache_entry *entry);
    void (*attend)(const struct attention_tile *tile);
};
