#include "engine/lane_reuse.h"

#include <stdint.h>
#include <string.h>

#include "base/bounds.h"
#include "engine/window.h"

/* Where a lane looks for whole blocks. Places are counted in blocks. */
struct lookup {
    struct cached_lane *cached;
    const struct cached_lane *source; /* NULL for the prefix cache */
    size_t begin;                     /* the first block that the lane has not wholly computed */
    size_t end;
};

static const struct cache_group *group_of(const struct cached_lane *cached, size_t group)
{
    return block_pool_group(cached->tables[group].pool);
}

static block_id look_up(const struct lookup *lookup, size_t group, size_t index)
{
    if (lookup->source != NULL) {
        return block_table_get(&lookup->source->tables[group], index);
    }
    struct hash hash = cached_lane_hash_blocks(lookup->cached, index + 1);
    return block_pool_find(lookup->cached->tables[group].pool, hash);
}

/* The state after `count` blocks. */
static block_id look_up_state(const struct lookup *lookup, size_t count)
{
    if (lookup->source != NULL) {
        return state_list_get(&lookup->source->states, count * KV_BLOCK_TOKENS);
    }
    struct hash hash = cached_lane_hash_blocks(lookup->cached, count);
    return block_pool_find(lookup->cached->states.pool, hash);
}

static bool covers_state(const struct lookup *lookup, size_t count)
{
    return !cached_lane_is_recurrent(lookup->cached) || look_up_state(lookup, count) != NO_BLOCK;
}

/* Whether runs of blocks that start at `starts` hold all that is seen from after `count` blocks. */
static bool cover_windows(const struct cached_lane *cached, const size_t *starts, size_t count)
{
    for (size_t group = 0; group < cached->group_count; group++) {
        if (starts[group] > window_first_seen(group_of(cached, group), count * KV_BLOCK_TOKENS)) {
            return false;
        }
    }
    return true;
}

/* Where the lane can skip to, and in each group the start of the blocks at hand before that. */
struct hit {
    size_t count;
    size_t starts[CACHE_MAX_GROUPS];
};

static struct hit find_longest_hit(const struct lookup *lookup)
{
    const struct cached_lane *cached = lookup->cached;
    struct hit run = {.count = lookup->begin};
    for (size_t group = 0; group < cached->group_count; group++) {
        run.starts[group] = cached->tables[group].first;
    }

    /* It is no use going on after a gap that would be seen even from the end. */
    struct hit longest = run;
    while (run.count < lookup->end && cover_windows(cached, run.starts, lookup->end)) {
        for (size_t group = 0; group < cached->group_count; group++) {
            if (look_up(lookup, group, run.count) == NO_BLOCK) {
                run.starts[group] = run.count + 1;
            }
        }
        run.count++;
        if (cover_windows(cached, run.starts, run.count) && covers_state(lookup, run.count)) {
            longest = run;
        }
    }
    return longest;
}

static void skip_ahead(const struct lookup *lookup)
{
    struct cached_lane *cached = lookup->cached;
    struct hit hit = find_longest_hit(lookup);
    if (hit.count == lookup->begin) {
        return;
    }

    cached->computed = hit.count * KV_BLOCK_TOKENS;
    for (size_t group = 0; group < cached->group_count; group++) {
        struct block_table *table = &cached->tables[group];
        size_t first_kept = window_first_kept(group_of(cached, group), cached->computed);

        block_table_truncate(table, lookup->begin);
        block_table_drop_before(table, size_max(hit.starts[group], first_kept));
        while (table->count < hit.count) {
            block_table_share(table, look_up(lookup, group, table->count));
        }
    }

    if (cached_lane_is_recurrent(cached)) {
        state_list_share(&cached->states, look_up_state(lookup, hit.count), cached->computed);
        state_list_trim(&cached->states, cached->lane.mark);
    }
}

static size_t count_equal_blocks(const struct cached_lane *a, const struct cached_lane *b,
                                 size_t limit)
{
    for (size_t index = 0; index < limit; index++) {
        size_t start = index * KV_BLOCK_TOKENS;
        if (memcmp(a->lane.tokens.ids + start, b->lane.tokens.ids + start,
                   KV_BLOCK_TOKENS * sizeof(token_id)) != 0) {
            return index;
        }
    }
    return limit;
}

void lane_reuse_borrow(struct cached_lane *cached, const struct cached_lane *source, size_t end)
{
    size_t begin = cached->computed / KV_BLOCK_TOKENS;
    size_t limit = size_min(end, source->computed) / KV_BLOCK_TOKENS;
    bool is_alike = cached->tables[0].pool == source->tables[0].pool &&
                    cached->is_long == source->is_long && cached->adapter == source->adapter &&
                    cached->cache_scope == source->cache_scope;
    if (begin < limit && is_alike) {
        size_t equal = count_equal_blocks(cached, source, limit);
        skip_ahead(&(struct lookup){cached, source, begin, equal});
    }
}

static bool has_window(const struct cached_lane *cached)
{
    for (size_t group = 0; group < cached->group_count; group++) {
        if (group_of(cached, group)->window > 0) {
            return true;
        }
    }
    return false;
}

/* Asks the pools to keep what another lane needs to skip the first `count` blocks. */
static void prefer_windows(struct cached_lane *cached, size_t count)
{
    for (size_t group = 0; group < cached->group_count; group++) {
        const struct cache_group *shape = group_of(cached, group);
        size_t first = window_first_seen(shape, count * KV_BLOCK_TOKENS);
        for (size_t index = first; shape->window > 0 && index < count; index++) {
            block_pool_prefer(cached->tables[group].pool,
                              cached_lane_hash_blocks(cached, index + 1));
        }
    }
}

/* The end of the last block in the range that an earlier lane has computed too, or 0. */
static size_t find_last_remembered(const struct lookup *lookup)
{
    for (size_t count = lookup->end; count > lookup->begin; count--) {
        struct hash hash = cached_lane_hash_blocks(lookup->cached, count);
        if (block_pool_remembers(lookup->cached->tables[0].pool, hash)) {
            return count;
        }
    }
    return 0;
}

/* The lane's own earlier rows show nothing about others. What it has found stays, because after a
 * preemption it may be the first to come that way again. */
static void plan_common_snapshot(struct lookup lookup)
{
    lookup.begin = size_max(lookup.begin, lookup.cached->furthest / KV_BLOCK_TOKENS);
    size_t count = find_last_remembered(&lookup);
    if (count > 0) {
        lookup.cached->snapshot_blocks[SNAPSHOT_FOR_LATER_LANES] = count;
    }
}

void lane_reuse_find(struct cached_lane *cached, size_t end)
{
    size_t before = cached->computed;
    struct lookup lookup = {cached, NULL, before / KV_BLOCK_TOKENS, end / KV_BLOCK_TOKENS};
    skip_ahead(&lookup);
    if (cached->computed > before) {
        prefer_windows(cached, cached->computed / KV_BLOCK_TOKENS);
    }

    /* A longer prefix may have lost its windows. Once this lane has computed them, they stay. */
    cached->common_blocks = has_window(cached) ? find_last_remembered(&lookup) : 0;
    if (cached_lane_is_recurrent(cached)) {
        plan_common_snapshot(lookup);
    }
}

void lane_reuse_expect(struct cached_lane *cached, const struct cached_lane *later)
{
    if (cached->states.pool != later->states.pool || cached->adapter != later->adapter ||
        cached->cache_scope != later->cache_scope || cached_lane_wanted(cached) == 0 ||
        cached_lane_wanted(later) == 0) {
        return;
    }

    size_t end = size_min(cached_lane_first_wanted(cached), cached_lane_first_wanted(later));
    size_t *count = &cached->snapshot_blocks[SNAPSHOT_FOR_NEXT_ITEM];
    *count = size_max(*count, count_equal_blocks(cached, later, end / KV_BLOCK_TOKENS));
}

void lane_reuse_note_advance(struct cached_lane *cached, size_t begin)
{
    size_t common_end = cached->common_blocks * KV_BLOCK_TOKENS;
    if (begin < common_end && common_end <= cached->computed) {
        prefer_windows(cached, cached->common_blocks);
    }
}

size_t lane_reuse_limit(const struct cached_lane *cached, const struct cached_lane *follower)
{
    bool keeps_all = !has_window(cached) && !cached_lane_is_recurrent(cached);
    if (follower->origin != cached->origin || cached_lane_wanted(follower) == 0 || keeps_all) {
        return SIZE_MAX;
    }

    size_t end = size_min(cached->lane.tokens.count, cached_lane_first_wanted(follower));
    size_t common_end =
        count_equal_blocks(cached, follower, end / KV_BLOCK_TOKENS) * KV_BLOCK_TOKENS;
    bool is_ahead = follower->computed < common_end && cached->computed <= common_end;
    return is_ahead ? common_end : SIZE_MAX;
}
