#include "engine/block_table.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

static void push(struct block_table *table, block_id block)
{
    table->blocks =
        memory_grow(table->blocks, &table->capacity, table->count + 1, sizeof *table->blocks);
    table->blocks[table->count++] = block;
}

block_id block_table_get(const struct block_table *table, size_t index)
{
    return index < table->count ? table->blocks[index] : NO_BLOCK;
}

void block_table_share(struct block_table *table, block_id block)
{
    block_pool_retain(table->pool, block);
    push(table, block);
}

bool block_table_extend(struct block_table *table, size_t count)
{
    while (table->count < count) {
        block_id block = 0;
        if (!block_pool_take(table->pool, &block)) {
            return false;
        }
        push(table, block);
    }
    return true;
}

void block_table_drop_before(struct block_table *table, size_t first)
{
    for (; table->first < first; table->first++) {
        if (table->first < table->count) {
            block_pool_release(table->pool, table->blocks[table->first]);
            table->blocks[table->first] = NO_BLOCK;
        } else {
            push(table, NO_BLOCK);
        }
    }
}

void block_table_truncate(struct block_table *table, size_t count)
{
    /* Last block first, so that the start of a prefix is the last of it to be evicted. */
    while (table->count > size_max(count, table->first)) {
        block_pool_release(table->pool, table->blocks[--table->count]);
    }
    table->count = size_min(table->count, count);
    table->first = size_min(table->first, count);
}

void block_table_free(struct block_table *table)
{
    block_table_truncate(table, 0);
    free(table->blocks);
}
