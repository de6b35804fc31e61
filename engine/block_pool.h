/* The blocks of one group of a model's KV cache: who holds each, and which can be found by their
 * tokens. In CACHE_STATE_GROUP a block is a recurrent state, and a published one is a snapshot.
 *
 * A block is reference-counted. A full one may be published under the hash of all the tokens up to
 * its end; it then stays findable after its last release, until its memory is wanted. All the pools
 * of a job's models share one budget. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/hash.h"
#include "job/models/model_roles.h"
#include "model/model.h"

struct block_pool;

/* Zero it and set the first two; the pools keep the rest. */
struct block_budget {
    size_t limit_bytes;

    /* On a device, what one block of each pool takes together: the limit is spent at once, on as
     * many such sets as fit. On the host 0: memory goes to whichever pool needs it. */
    size_t set_bytes;

    size_t held_bytes;     /* in blocks that someone holds */
    size_t resident_bytes; /* in those, and in released ones that still take up memory */

    struct block_pool *pools[JOB_MAX_MODELS * (CACHE_STATE_GROUP + 1)];
    size_t pool_count;
};

/* Opens that group of the model's cache, and joins the budget. Destroy a budget's pools together.
 */
struct block_pool *block_pool_create(struct model *model, size_t group, struct block_budget *budget,
                                     struct error *error);

/* Accepts NULL. */
void block_pool_destroy(struct block_pool *pool);

const struct cache_group *block_pool_group(const struct block_pool *pool);

size_t block_pool_held_bytes(const struct block_pool *pool);

/* How many more blocks it could hand out, were it alone in the budget. */
size_t block_pool_unheld_count(const struct block_pool *pool);

/* An empty block, held once; false when the budget is spent. */
bool block_pool_take(struct block_pool *pool, block_id *out);

void block_pool_retain(struct block_pool *pool, block_id block);
void block_pool_release(struct block_pool *pool, block_id block);

/* Whether a held block has no other holder, and is not published. */
bool block_pool_is_private(const struct block_pool *pool, block_id block);

/* Makes a held block writable from `slot` on, keeping the slots before. If that would disturb
 * another holder, `*block` is exchanged for a copy; false when the budget has no room for one. */
bool block_pool_make_writable(struct block_pool *pool, block_id *block, size_t slot);

/* Records that the first `count` slots are written, or will be by the coming pass. */
void block_pool_set_filled(struct block_pool *pool, block_id block, size_t count);

/* If another block has this hash, it takes its place, unless someone holds that one. */
void block_pool_publish(struct block_pool *pool, block_id block, struct hash hash);

/* The block published under this hash, or NO_BLOCK. Retain it before any pool takes another. */
block_id block_pool_find(const struct block_pool *pool, struct hash hash);

/* Whether the hash was published lately, even if that block is gone. */
bool block_pool_remembers(const struct block_pool *pool, struct hash hash);

/* Asks that the block with this hash, if there is one, outlast others that no one holds. A pool
 * does so for the last few windows' worth of blocks. */
void block_pool_prefer(struct block_pool *pool, struct hash hash);
