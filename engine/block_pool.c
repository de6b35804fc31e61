#include "engine/block_pool.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/number_map.h"

enum {
    MAX_BLOCKS = 1 << 18,

    /* Past this much in published blocks that no one holds, the oldest is reused before a cache
     * on the host grows. Memory then follows the blocks in use, and not the length of the job. */
    IDLE_LIMIT_BYTES = 64 << 20,
};

struct block {
    TAILQ_ENTRY(block) in_queue; /* while no one holds it */
    struct hash hash;
    size_t holders;
    size_t filled;
    bool is_published;
};

TAILQ_HEAD(block_queue, block);

struct block_pool {
    struct model *model;
    struct block_budget *budget;
    size_t block_bytes;

    struct block *blocks;
    size_t capacity;
    size_t ever_used;
    struct number_map published; /* each id plus 1, by the low half of its hash */

    struct block_queue idle;      /* published, least recently released first */
    struct block_queue empty;     /* resident */
    struct block_queue discarded; /* its memory has gone to another model */
    size_t idle_bytes;
    size_t idle_limit_bytes;
};

struct block_pool *block_pool_create(struct model *model, struct block_budget *budget,
                                     struct error *error)
{
    struct block_pool *pool = memory_allocate(1, sizeof *pool);
    pool->model = model;
    pool->budget = budget;
    pool->block_bytes = model_shape(model)->block_bytes;
    assert(pool->block_bytes > 0);
    pool->idle_limit_bytes = budget->set_bytes > 0 ? SIZE_MAX : IDLE_LIMIT_BYTES;

    size_t affordable = budget->limit_bytes / block_pool_price_bytes(pool);
    size_t capacity = size_max(1, size_min(affordable, MAX_BLOCKS));
    if (!model_open_cache(model, capacity, error)) {
        free(pool);
        return NULL;
    }

    pool->capacity = capacity;
    pool->blocks = memory_allocate(capacity, sizeof *pool->blocks);
    TAILQ_INIT(&pool->idle);
    TAILQ_INIT(&pool->empty);
    TAILQ_INIT(&pool->discarded);

    assert(budget->pool_count < JOB_MAX_MODELS);
    budget->pools[budget->pool_count++] = pool;
    return pool;
}

void block_pool_destroy(struct block_pool *pool)
{
    if (pool != NULL) {
        number_map_free(&pool->published);
        free(pool->blocks);
        free(pool);
    }
}

size_t block_pool_block_bytes(const struct block_pool *pool)
{
    return pool->block_bytes;
}

size_t block_pool_price_bytes(const struct block_pool *pool)
{
    return size_max(pool->block_bytes, pool->budget->set_bytes);
}

static block_id id_of(const struct block_pool *pool, const struct block *block)
{
    return (block_id)(block - pool->blocks);
}

static void unpublish(struct block_pool *pool, struct block *block)
{
    if (block->is_published) {
        number_map_set(&pool->published, block->hash.low, 0);
        block->is_published = false;
    }
}

static struct block *pop(struct block_queue *queue)
{
    struct block *block = TAILQ_FIRST(queue);
    if (block != NULL) {
        TAILQ_REMOVE(queue, block, in_queue);
    }
    return block;
}

static struct block *evict_idle(struct block_pool *pool)
{
    struct block *block = pop(&pool->idle);
    if (block != NULL) {
        pool->idle_bytes -= pool->block_bytes;
        unpublish(pool, block);
    }
    return block;
}

static bool budget_can_grow(const struct block_pool *pool)
{
    return pool->budget->resident_bytes + pool->block_bytes <= pool->budget->limit_bytes;
}

static struct block *grow(struct block_pool *pool)
{
    if (!budget_can_grow(pool)) {
        return NULL;
    }

    struct block *block = pop(&pool->discarded);
    if (block == NULL && pool->ever_used < pool->capacity) {
        block = &pool->blocks[pool->ever_used++];
    }
    if (block != NULL) {
        pool->budget->resident_bytes += pool->block_bytes;
    }
    return block;
}

static bool discard_one(struct block_pool *pool)
{
    struct block *block = TAILQ_EMPTY(&pool->empty) ? evict_idle(pool) : pop(&pool->empty);
    if (block == NULL) {
        return false;
    }

    model_discard_block(pool->model, id_of(pool, block));
    pool->budget->resident_bytes -= pool->block_bytes;
    TAILQ_INSERT_HEAD(&pool->discarded, block, in_queue);
    return true;
}

static struct block *grow_at_the_cost_of_others(struct block_pool *pool)
{
    for (size_t i = 0; i < pool->budget->pool_count; i++) {
        while (!budget_can_grow(pool) && discard_one(pool->budget->pools[i])) {
        }
    }
    return grow(pool);
}

bool block_pool_take(struct block_pool *pool, block_id *out)
{
    struct block *block = pop(&pool->empty);
    if (block == NULL && pool->idle_bytes <= pool->idle_limit_bytes) {
        block = grow(pool);
    }
    if (block == NULL) {
        block = evict_idle(pool);
    }
    if (block == NULL && pool->budget->set_bytes == 0) {
        block = grow_at_the_cost_of_others(pool);
    }
    if (block == NULL) {
        return false;
    }

    block->holders = 1;
    block->filled = 0;
    pool->budget->held_bytes += pool->block_bytes;
    *out = id_of(pool, block);
    return true;
}

void block_pool_retain(struct block_pool *pool, block_id block)
{
    struct block *entry = &pool->blocks[block];
    if (entry->holders++ == 0) {
        assert(entry->is_published);
        TAILQ_REMOVE(&pool->idle, entry, in_queue);
        pool->idle_bytes -= pool->block_bytes;
        pool->budget->held_bytes += pool->block_bytes;
    }
}

void block_pool_release(struct block_pool *pool, block_id block)
{
    struct block *entry = &pool->blocks[block];
    assert(entry->holders > 0);
    if (--entry->holders > 0) {
        return;
    }

    pool->budget->held_bytes -= pool->block_bytes;
    if (entry->is_published) {
        TAILQ_INSERT_TAIL(&pool->idle, entry, in_queue);
        pool->idle_bytes += pool->block_bytes;
    } else {
        TAILQ_INSERT_HEAD(&pool->empty, entry, in_queue);
    }
}

bool block_pool_make_writable(struct block_pool *pool, block_id *block, size_t slot)
{
    /* Other holders read only the filled slots, so the first to append needs no copy. */
    struct block *entry = &pool->blocks[*block];
    if (entry->holders > 1 && entry->filled != slot) {
        block_id copy = 0;
        if (!block_pool_take(pool, &copy)) {
            return false;
        }

        model_copy_block(pool->model, *block, copy, slot);
        block_pool_release(pool, *block);
        *block = copy;
        entry = &pool->blocks[copy];
    }

    /* The rest of the block is this holder's, until it says how much it has filled. */
    unpublish(pool, entry);
    entry->filled = KV_BLOCK_TOKENS;
    return true;
}

void block_pool_set_filled(struct block_pool *pool, block_id block, size_t count)
{
    pool->blocks[block].filled = count;
}

void block_pool_publish(struct block_pool *pool, block_id block, struct hash hash)
{
    struct block *entry = &pool->blocks[block];
    assert(entry->filled == KV_BLOCK_TOKENS && !entry->is_published);

    if (number_map_get(&pool->published, hash.low) == 0) {
        entry->hash = hash;
        entry->is_published = true;
        number_map_set(&pool->published, hash.low, block + 1);
    }
}

bool block_pool_find(struct block_pool *pool, struct hash hash, block_id *out)
{
    uint64_t found = number_map_get(&pool->published, hash.low);
    if (found == 0 || !hash_equal(pool->blocks[found - 1].hash, hash)) {
        return false;
    }

    *out = (block_id)(found - 1);
    block_pool_retain(pool, *out);
    return true;
}
