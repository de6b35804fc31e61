/* A lane's blocks in one group of the cache. Entry i is for the positions from i × KV_BLOCK_TOKENS
 * on. The table holds the entries from `first` up to `count`; earlier ones are NO_BLOCK.
 * Zero it and set `pool`. Not thread-safe. */
#pragma once

#include "engine/block_pool.h"

struct block_table {
    struct block_pool *pool;
    block_id *blocks;
    size_t first;
    size_t count;
    size_t capacity;
};

/* NO_BLOCK unless it holds that entry. */
block_id block_table_get(const struct block_table *table, size_t index);

/* Appends a block that has other holders, or is published. */
void block_table_share(struct block_table *table, block_id block);

/* Appends empty blocks until it has `count` entries; false when the budget is spent. */
bool block_table_extend(struct block_table *table, size_t count);

/* Gives back the blocks before entry `first`. A shorter table grows to that many entries. */
void block_table_drop_before(struct block_table *table, size_t first);

/* Keeps at most `count` entries. */
void block_table_truncate(struct block_table *table, size_t count);

void block_table_free(struct block_table *table);
