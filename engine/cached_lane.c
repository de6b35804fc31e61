#include "engine/cached_lane.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "engine/window.h"

static size_t blocks_for(size_t positions)
{
    return size_divide_up(positions, KV_BLOCK_TOKENS);
}

void cached_lane_attach(struct cached_lane *cached, struct block_pool *const *pools, size_t count,
                        struct block_pool *states)
{
    assert(cached->states.count == 0);
    cached->states.pool = states;
    cached->group_count = count;
    for (size_t group = 0; group < count; group++) {
        assert(cached->tables[group].count == 0);
        cached->tables[group].pool = pools[group];
    }
}

bool cached_lane_is_recurrent(const struct cached_lane *cached)
{
    return cached->states.pool != NULL;
}

size_t cached_lane_wanted(const struct cached_lane *cached)
{
    return size_max(cached->lane.wanted_logits, cached->lane.wanted_hidden);
}

size_t cached_lane_first_wanted(const struct cached_lane *cached)
{
    size_t wanted = cached_lane_wanted(cached);
    assert(wanted > 0 && wanted <= cached->lane.tokens.count);
    return cached->lane.tokens.count - wanted;
}

struct hash cached_lane_hash_blocks(struct cached_lane *cached, size_t count)
{
    cached->hashes =
        memory_grow(cached->hashes, &cached->hash_capacity, count, sizeof *cached->hashes);

    struct hash start = {.low = cached->cache_scope,
                         .high = 2 * (uint64_t)cached->adapter + cached->is_long};
    for (size_t block = cached->hash_count; block < count; block++) {
        struct hash before = block > 0 ? cached->hashes[block - 1] : start;
        const token_id *tokens = cached->lane.tokens.ids + block * KV_BLOCK_TOKENS;
        cached->hashes[block] = hash_chain(before, tokens, KV_BLOCK_TOKENS * sizeof *tokens);
        cached->hash_count++;
    }
    return count > 0 ? cached->hashes[count - 1] : start;
}

struct hash cached_lane_hash(struct cached_lane *cached)
{
    const struct token_list *tokens = &cached->lane.tokens;
    size_t tail = tokens->count % KV_BLOCK_TOKENS;

    struct hash whole = cached_lane_hash_blocks(cached, tokens->count / KV_BLOCK_TOKENS);
    return hash_chain(whole, tokens->ids + tokens->count - tail, tail * sizeof *tokens->ids);
}

static bool holds_what_is_seen(const struct cached_lane *cached, size_t position)
{
    for (size_t group = 0; group < cached->group_count; group++) {
        const struct block_table *table = &cached->tables[group];
        if (table->first > window_first_seen(block_pool_group(table->pool), position)) {
            return false;
        }
    }
    return true;
}

void cached_lane_forget(struct cached_lane *cached, size_t count)
{
    size_t kept = size_min(cached->computed, count);
    if (cached_lane_is_recurrent(cached)) {
        kept = state_list_go_back(&cached->states, kept);
    }
    if (!holds_what_is_seen(cached, kept)) {
        kept = state_list_go_back(&cached->states, 0);
    }

    cached->computed = kept;
    for (size_t group = 0; group < cached->group_count; group++) {
        block_table_truncate(&cached->tables[group], blocks_for(cached->computed));
    }
}

static void set_long(struct cached_lane *cached, bool is_long)
{
    if (cached->is_long != is_long) {
        cached_lane_forget(cached, 0);
        cached->hash_count = 0;
        cached->is_long = is_long;
    }
}

void cached_lane_follow_length(struct cached_lane *cached)
{
    bool is_long = cached->short_length > 0 && cached->lane.tokens.count > cached->short_length;
    assert(!is_long || cached_lane_first_wanted(cached) >= cached->short_length);
    set_long(cached, is_long);
}

void cached_lane_truncate(struct cached_lane *cached, size_t count)
{
    assert(count <= cached->lane.tokens.count);
    cached->lane.tokens.count = count;
    cached->hash_count = size_min(cached->hash_count, count / KV_BLOCK_TOKENS);
    cached->furthest = size_min(cached->furthest, count);
    for (size_t reader = 0; reader < SNAPSHOT_READER_COUNT; reader++) {
        if (cached->snapshot_blocks[reader] * KV_BLOCK_TOKENS > count) {
            cached->snapshot_blocks[reader] = 0;
        }
    }
    cached_lane_forget(cached, count);
}

void cached_lane_share(struct cached_lane *cached, const struct cached_lane *source)
{
    assert(cached->tables[0].pool == source->tables[0].pool && cached->adapter == source->adapter);
    assert(source->computed <= cached->lane.tokens.count);
    cached_lane_forget(cached, 0);
    set_long(cached, source->is_long);

    for (size_t group = 0; group < cached->group_count; group++) {
        const struct block_table *from = &source->tables[group];
        block_table_drop_before(&cached->tables[group], from->first);
        for (size_t index = from->first; index < blocks_for(source->computed); index++) {
            block_table_share(&cached->tables[group], from->blocks[index]);
        }
    }
    for (size_t i = 0; i < source->states.written_count; i++) {
        const struct lane_state *state = &source->states.states[i];
        state_list_share(&cached->states, state->block, state->position);
    }
    cached->computed = source->computed;
    cached->furthest = size_max(cached->furthest, cached->computed);
}

void cached_lane_trim(struct cached_lane *cached)
{
    /* Outputs are not cached, so a wanted position is computed even if it has been before. */
    if (cached_lane_wanted(cached) > 0 && cached->computed > cached_lane_first_wanted(cached)) {
        cached_lane_forget(cached, cached_lane_first_wanted(cached));
    }

    for (size_t group = 0; group < cached->group_count; group++) {
        struct block_table *table = &cached->tables[group];
        const struct cache_group *shape = block_pool_group(table->pool);
        if (shape->window > 0) {
            block_table_truncate(table, blocks_for(cached->computed));
            block_table_drop_before(table, window_first_kept(shape, cached->computed));
        }
    }
    state_list_trim(&cached->states, cached->lane.mark);
}

static bool reserve_in_group(struct block_table *table, size_t begin, size_t end)
{
    if (!block_table_extend(table, blocks_for(end))) {
        return false;
    }

    /* Of the blocks to be written, only a partly filled one can be shared, and so need a copy. */
    size_t slot = begin % KV_BLOCK_TOKENS;
    block_id *begun = &table->blocks[begin / KV_BLOCK_TOKENS];
    return slot == 0 || block_pool_make_writable(table->pool, begun, slot);
}

static bool reserve_states(struct cached_lane *cached, size_t end)
{
    if (!state_list_reserve(&cached->states, end, cached->lane.mark)) {
        return false;
    }

    for (size_t reader = 0; reader < SNAPSHOT_READER_COUNT; reader++) {
        size_t position = cached->snapshot_blocks[reader] * KV_BLOCK_TOKENS;
        if (position <= cached_lane_first_wanted(cached)) {
            state_list_add_snapshot(&cached->states, position);
        }
    }
    return true;
}

bool cached_lane_reserve(struct cached_lane *cached, size_t row_count)
{
    size_t length = cached->lane.tokens.count;
    size_t chunk_end = size_min(length, cached->computed + row_count);

    for (size_t group = 0; group < cached->group_count; group++) {
        struct block_table *table = &cached->tables[group];
        bool has_window = block_pool_group(table->pool)->window > 0;
        if (!reserve_in_group(table, cached->computed, has_window ? chunk_end : length)) {
            return false;
        }
    }
    return !cached_lane_is_recurrent(cached) || reserve_states(cached, chunk_end);
}

static void advance_in_group(struct cached_lane *cached, const struct block_table *table,
                             size_t end, bool publish)
{
    assert(blocks_for(end) <= table->count);

    for (size_t index = cached->computed / KV_BLOCK_TOKENS; index < blocks_for(end); index++) {
        size_t filled = size_min(KV_BLOCK_TOKENS, end - index * KV_BLOCK_TOKENS);
        block_pool_set_filled(table->pool, table->blocks[index], filled);

        /* Before it is computed, so that a later lane of the same pass can use it. */
        if (publish && filled == KV_BLOCK_TOKENS) {
            block_pool_publish(table->pool, table->blocks[index],
                               cached_lane_hash_blocks(cached, index + 1));
        }
    }
}

void cached_lane_advance(struct cached_lane *cached, size_t end, bool publish)
{
    assert(cached->computed < end);
    for (size_t group = 0; group < cached->group_count; group++) {
        advance_in_group(cached, &cached->tables[group], end, publish);
    }
    cached->computed = end;
    cached->furthest = size_max(cached->furthest, end);
}

struct state_step cached_lane_advance_state(struct cached_lane *cached, bool publish)
{
    struct state_step step = state_list_advance(&cached->states, cached->computed);
    if (publish && step.is_snapshot) {
        struct hash hash = cached_lane_hash_blocks(cached, step.end / KV_BLOCK_TOKENS);
        block_pool_set_filled(cached->states.pool, step.to, KV_BLOCK_TOKENS);
        block_pool_publish(cached->states.pool, step.to, hash);
    }
    return step;
}

void cached_lane_free(struct cached_lane *cached)
{
    for (size_t group = 0; group < CACHE_MAX_GROUPS; group++) {
        block_table_free(&cached->tables[group]);
    }
    state_list_free(&cached->states);
    token_list_free(&cached->lane.tokens);
    free(cached->hashes);
}
