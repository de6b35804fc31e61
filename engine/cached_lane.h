/* A lane together with the blocks that hold what has been computed of it.
 * The blocks may be dropped at any time, and computed again from the tokens. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/hash.h"
#include "decoding/lane.h"
#include "engine/block_table.h"
#include "engine/state_list.h"
#include "model/architecture/placeholders.h"

/* Those for whom a lane leaves a snapshot of its recurrent state, where it parts from them. If
 * memory is short, the first go first. */
enum snapshot_reader {
    SNAPSHOT_FOR_FORKS,
    SNAPSHOT_FOR_LATER_LANES, /* which are expected to start as earlier ones did */
    SNAPSHOT_FOR_NEXT_ITEM,
    SNAPSHOT_READER_COUNT,
};

struct cached_lane {
    struct lane lane; /* first, so that a decoder's pointer leads back here */

    /* The positions that have been computed, or will be after the coming pass. Each group's table
     * holds at least the blocks that the next position sees, and any last state is there. */
    size_t computed;
    struct block_table tables[CACHE_MAX_GROUPS];
    size_t group_count;
    struct state_list states;

    /* The most of its tokens that it has ever had computed. */
    size_t furthest;

    /* After how many whole blocks it leaves each snapshot, or 0; see lane_reuse.h. */
    size_t snapshot_blocks[SNAPSHOT_READER_COUNT];

    /* Its model's, and whether its blocks and hashes are those of a longer sequence than that. */
    size_t short_length;
    bool is_long;

    struct placeholders placeholders; /* its model's */

    /* Its hashes start from these, so that it shares nothing with lanes that differ in either. */
    adapter_id adapter;
    uint64_t cache_scope;

    /* The same for a lane and its forks, and different for the other lanes of an item. */
    size_t origin;

    /* How many whole blocks it is known to have in common with earlier lanes; see lane_reuse.h. */
    size_t common_blocks;

    /* For each whole block of tokens, as far as needed yet: the hash of all up to its end. */
    struct hash *hashes;
    size_t hash_count;
    size_t hash_capacity;

    /* The span of a batch that gives what it wants, once there is one; see layout.h. */
    const struct lane_span *served_by;
};

/* Gives a lane without blocks a table in each of a model's pools. `states` may be NULL. */
void cached_lane_attach(struct cached_lane *cached, struct block_pool *const *pools, size_t count,
                        struct block_pool *states);

bool cached_lane_is_recurrent(const struct cached_lane *cached);

/* For how many of its last positions it wants logits or hidden states. */
size_t cached_lane_wanted(const struct cached_lane *cached);

/* The first of those positions. It must want some. */
size_t cached_lane_first_wanted(const struct cached_lane *cached);

/* A hash of its first `count` whole blocks of tokens. */
struct hash cached_lane_hash_blocks(struct cached_lane *cached, size_t count);

/* A hash of all its tokens. */
struct hash cached_lane_hash(struct cached_lane *cached);

/* Keeps only the first `count` positions computed, and gives back the blocks after them. A
 * recurrent lane keeps only those up to a state that it holds. If a window has already left those
 * positions behind, it keeps none. */
void cached_lane_forget(struct cached_lane *cached, size_t count);

/* Forgets all that is computed if its length has crossed `short_length`, in either direction. Call
 * it before a lane that wants outputs looks for blocks. */
void cached_lane_follow_length(struct cached_lane *cached);

/* Keeps the first `count` tokens. */
void cached_lane_truncate(struct cached_lane *cached, size_t count);

/* Shares all the blocks that `source` has computed. The lane must start with the same tokens. */
void cached_lane_share(struct cached_lane *cached, const struct cached_lane *source);

/* Gives back what it no longer needs: the positions whose outputs it wants, which are computed
 * anew, the blocks outside its windows, and earlier states but for its mark's. Not while it has
 * rows in a pass yet to be submitted. */
void cached_lane_trim(struct cached_lane *cached);

/* Gets writable blocks for the positions not yet computed; in a group with a window, only for the
 * next `row_count`. It gets the states for those rows too. False when the budget is spent. */
bool cached_lane_reserve(struct cached_lane *cached, size_t row_count);

/* Records that the coming pass computes reserved positions up to `end`. */
void cached_lane_advance(struct cached_lane *cached, size_t end, bool publish);

/* For a recurrent lane that has advanced: call it until a step ends where the lane does. */
struct state_step cached_lane_advance_state(struct cached_lane *cached, bool publish);

/* Releases its blocks and memory, but not the struct. */
void cached_lane_free(struct cached_lane *cached);
