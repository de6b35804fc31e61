/* A lane together with the blocks that hold what has been computed of it.
 * The blocks may be dropped at any time, and computed again from the tokens. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/hash.h"
#include "decoding/lane.h"
#include "engine/block_pool.h"

struct cached_lane {
    struct lane lane; /* first, so that a decoder's pointer leads back here */
    struct block_pool *pool;

    /* The positions whose keys and values are in `blocks`, or will be after the coming pass. */
    size_t computed;
    block_id *blocks;
    size_t block_count;
    size_t block_capacity;

    /* For each whole block of tokens, as far as needed yet: the hash of all up to its end. */
    struct hash *hashes;
    size_t hash_count;
    size_t hash_capacity;

    /* The span of a batch that gives what it wants, once there is one; see layout.h. */
    const struct lane_span *served_by;
};

/* For how many of its last positions it wants logits or hidden states. */
size_t cached_lane_wanted(const struct cached_lane *cached);

/* A hash of all its tokens. */
struct hash cached_lane_hash(struct cached_lane *cached);

/* Keeps only the first `count` positions computed, and gives back the blocks after them. */
void cached_lane_forget(struct cached_lane *cached, size_t count);

/* Keeps the first `count` tokens. */
void cached_lane_truncate(struct cached_lane *cached, size_t count);

/* Shares all the blocks that `source` has computed. The lane must start with the same tokens. */
void cached_lane_share(struct cached_lane *cached, const struct cached_lane *source);

/* Takes the whole blocks that `source` has computed for the same tokens, in place of computing
 * positions before `end`. */
void cached_lane_borrow(struct cached_lane *cached, const struct cached_lane *source, size_t end);

/* Takes blocks from the prefix cache in place of computing positions before `end`. */
void cached_lane_reuse(struct cached_lane *cached, size_t end);

/* Gets writable blocks for all the positions not yet computed; false when the budget is spent. */
bool cached_lane_reserve(struct cached_lane *cached);

/* Records that the coming pass computes reserved positions up to `end`. */
void cached_lane_advance(struct cached_lane *cached, size_t end, bool publish);

/* Releases its blocks and memory, but not the struct. */
void cached_lane_free(struct cached_lane *cached);
