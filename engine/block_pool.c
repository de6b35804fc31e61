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

    /* So many snapshots are kept, however large they are, while the budget has room. */
    IDLE_SNAPSHOTS = 8,

    PREFERRED_WINDOWS = 4,
    REMEMBERED_HASHES = 1 << 15,
};

struct block {
    TAILQ_ENTRY(block) in_queue; /* while no one holds it */
    struct hash hash;
    size_t holders;
    size_t filled;
    bool is_published;
    bool is_preferred;
};

struct block_queue {
    TAILQ_HEAD(, block) list;
    size_t count;
};

struct block_pool {
    struct model *model;
    size_t group;
    struct block_budget *budget;
    size_t block_bytes;

    struct block *blocks;
    size_t capacity;
    size_t ever_used;
    size_t held_count;
    struct number_map published;            /* each id plus 1, by the low half of its hash */
    uint64_t remembered[REMEMBERED_HASHES]; /* low halves; a new one overwrites any in its place */

    /* The first two are published, with the least recently released first. */
    struct block_queue idle;
    struct block_queue preferred;
    struct block_queue empty;     /* resident */
    struct block_queue discarded; /* its memory has gone to another pool */
    size_t idle_limit;
    size_t preferred_limit;
};

static void set_limits(struct block_pool *pool)
{
    size_t window_blocks = size_divide_up(block_pool_group(pool)->window, KV_BLOCK_TOKENS);
    pool->preferred_limit = window_blocks > 0 ? PREFERRED_WINDOWS * (window_blocks + 1) : 0;

    /* Most blocks that a window leaves behind are never wanted again. */
    size_t on_host = IDLE_LIMIT_BYTES / pool->block_bytes;
    if (window_blocks > 0) {
        on_host = size_min(on_host, window_blocks);
    } else if (pool->group == CACHE_STATE_GROUP) {
        on_host = size_max(on_host, IDLE_SNAPSHOTS);
    }
    pool->idle_limit = pool->budget->set_bytes > 0 ? SIZE_MAX : on_host;
}

struct block_pool *block_pool_create(struct model *model, size_t group, struct block_budget *budget,
                                     struct error *error)
{
    struct block_pool *pool = memory_allocate(1, sizeof *pool);
    pool->model = model;
    pool->group = group;
    pool->budget = budget;
    pool->block_bytes = block_pool_group(pool)->block_bytes;
    assert(pool->block_bytes > 0);
    set_limits(pool);

    size_t affordable = budget->limit_bytes / size_max(pool->block_bytes, budget->set_bytes);
    size_t capacity = size_max(1, size_min(affordable, MAX_BLOCKS));
    if (!model_open_cache(model, group, capacity, error)) {
        free(pool);
        return NULL;
    }

    pool->capacity = capacity;
    pool->blocks = memory_allocate(capacity, sizeof *pool->blocks);
    TAILQ_INIT(&pool->idle.list);
    TAILQ_INIT(&pool->preferred.list);
    TAILQ_INIT(&pool->empty.list);
    TAILQ_INIT(&pool->discarded.list);

    assert(budget->pool_count < ARRAY_LENGTH(budget->pools));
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

const struct cache_group *block_pool_group(const struct block_pool *pool)
{
    return &model_shape(pool->model)->cache.groups[pool->group];
}

size_t block_pool_held_bytes(const struct block_pool *pool)
{
    return pool->held_count * pool->block_bytes;
}

size_t block_pool_unheld_count(const struct block_pool *pool)
{
    return pool->capacity - pool->held_count;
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
        block->is_preferred = false;
    }
}

static void push_front(struct block_queue *queue, struct block *block)
{
    TAILQ_INSERT_HEAD(&queue->list, block, in_queue);
    queue->count++;
}

static void push_back(struct block_queue *queue, struct block *block)
{
    TAILQ_INSERT_TAIL(&queue->list, block, in_queue);
    queue->count++;
}

static void unlink_block(struct block_queue *queue, struct block *block)
{
    TAILQ_REMOVE(&queue->list, block, in_queue);
    queue->count--;
}

static struct block *pop(struct block_queue *queue)
{
    struct block *block = TAILQ_FIRST(&queue->list);
    if (block != NULL) {
        unlink_block(queue, block);
    }
    return block;
}

static struct block *evict_idle(struct block_pool *pool)
{
    struct block *block = pop(&pool->idle);
    if (block != NULL) {
        unpublish(pool, block);
    }
    return block;
}

/* Makes the oldest preferred block an ordinary idle one; false if there is none. */
static bool demote(struct block_pool *pool)
{
    struct block *block = pop(&pool->preferred);
    if (block != NULL) {
        block->is_preferred = false;
        push_back(&pool->idle, block);
    }
    return block != NULL;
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
    struct block *block = pool->empty.count == 0 ? evict_idle(pool) : pop(&pool->empty);
    if (block == NULL) {
        return false;
    }

    model_discard_block(pool->model, pool->group, id_of(pool, block));
    pool->budget->resident_bytes -= pool->block_bytes;
    push_front(&pool->discarded, block);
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

/* Any block but a preferred one. */
static struct block *find_unused(struct block_pool *pool)
{
    struct block *block = pop(&pool->empty);
    if (block == NULL && pool->idle.count <= pool->idle_limit) {
        block = grow(pool);
    }
    if (block == NULL) {
        block = evict_idle(pool);
    }
    if (block == NULL && pool->budget->set_bytes == 0) {
        block = grow_at_the_cost_of_others(pool);
    }
    return block;
}

static bool demote_any(const struct block_budget *budget)
{
    for (size_t i = 0; i < budget->pool_count; i++) {
        if (demote(budget->pools[i])) {
            return true;
        }
    }
    return false;
}

static void hold(struct block_pool *pool, struct block *block)
{
    block->holders = 1;
    pool->held_count++;
    pool->budget->held_bytes += pool->block_bytes;
}

bool block_pool_take(struct block_pool *pool, block_id *out)
{
    struct block *block = find_unused(pool);
    while (block == NULL && demote_any(pool->budget)) {
        block = find_unused(pool);
    }
    if (block == NULL) {
        return false;
    }

    hold(pool, block);
    block->filled = 0;
    *out = id_of(pool, block);
    return true;
}

/* Where a published block waits while no one holds it. */
static struct block_queue *queue_of(struct block_pool *pool, const struct block *block)
{
    return block->is_preferred ? &pool->preferred : &pool->idle;
}

void block_pool_retain(struct block_pool *pool, block_id block)
{
    struct block *entry = &pool->blocks[block];
    if (entry->holders > 0) {
        entry->holders++;
    } else {
        assert(entry->is_published);
        unlink_block(queue_of(pool, entry), entry);
        hold(pool, entry);
    }
}

void block_pool_release(struct block_pool *pool, block_id block)
{
    struct block *entry = &pool->blocks[block];
    assert(entry->holders > 0);
    if (--entry->holders > 0) {
        return;
    }

    pool->held_count--;
    pool->budget->held_bytes -= pool->block_bytes;
    if (entry->is_published) {
        push_back(queue_of(pool, entry), entry);
    } else {
        push_front(&pool->empty, entry);
    }

    if (pool->preferred.count > pool->preferred_limit) {
        demote(pool);
    }
}

bool block_pool_is_private(const struct block_pool *pool, block_id block)
{
    return pool->blocks[block].holders == 1 && !pool->blocks[block].is_published;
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

        model_copy_block(pool->model, pool->group, *block, copy, slot);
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
    pool->remembered[hash.low % REMEMBERED_HASHES] = hash.low;

    uint64_t found = number_map_get(&pool->published, hash.low);
    if (found > 0) {
        struct block *older = &pool->blocks[found - 1];
        if (older->holders > 0) {
            return;
        }

        /* Or its eviction would leave a gap in a prefix that is in use. */
        entry->is_preferred = older->is_preferred;
        unlink_block(queue_of(pool, older), older);
        unpublish(pool, older);
        push_front(&pool->empty, older);
    }

    entry->hash = hash;
    entry->is_published = true;
    number_map_set(&pool->published, hash.low, block + 1);
}

block_id block_pool_find(const struct block_pool *pool, struct hash hash)
{
    uint64_t found = number_map_get(&pool->published, hash.low);
    bool is_found = found > 0 && hash_equal(pool->blocks[found - 1].hash, hash);
    return is_found ? (block_id)(found - 1) : NO_BLOCK;
}

bool block_pool_remembers(const struct block_pool *pool, struct hash hash)
{
    return pool->remembered[hash.low % REMEMBERED_HASHES] == hash.low;
}

void block_pool_prefer(struct block_pool *pool, struct hash hash)
{
    block_id block = block_pool_find(pool, hash);
    if (block != NO_BLOCK) {
        block_pool_retain(pool, block);
        pool->blocks[block].is_preferred = true;
        block_pool_release(pool, block);
    }
}
