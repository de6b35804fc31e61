#include "engine/cached_lane.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"

static size_t blocks_for(size_t positions)
{
    return size_divide_up(positions, KV_BLOCK_TOKENS);
}

size_t cached_lane_wanted(const struct cached_lane *cached)
{
    return size_max(cached->lane.wanted_logits, cached->lane.wanted_hidden);
}

/* The hash of the first `count` whole blocks of tokens. */
static struct hash hash_of_blocks(struct cached_lane *cached, size_t count)
{
    cached->hashes =
        memory_grow(cached->hashes, &cached->hash_capacity, count, sizeof *cached->hashes);

    for (size_t block = cached->hash_count; block < count; block++) {
        struct hash before = block > 0 ? cached->hashes[block - 1] : (struct hash){0};
        const token_id *tokens = cached->lane.tokens.ids + block * KV_BLOCK_TOKENS;
        cached->hashes[block] = hash_chain(before, tokens, KV_BLOCK_TOKENS * sizeof *tokens);
        cached->hash_count++;
    }
    return count > 0 ? cached->hashes[count - 1] : (struct hash){0};
}

struct hash cached_lane_hash(struct cached_lane *cached)
{
    const struct token_list *tokens = &cached->lane.tokens;
    size_t tail = tokens->count % KV_BLOCK_TOKENS;

    struct hash whole = hash_of_blocks(cached, tokens->count / KV_BLOCK_TOKENS);
    return hash_chain(whole, tokens->ids + tokens->count - tail, tail * sizeof *tokens->ids);
}

static void push_block(struct cached_lane *cached, block_id block)
{
    cached->blocks = memory_grow(cached->blocks, &cached->block_capacity, cached->block_count + 1,
                                 sizeof *cached->blocks);
    cached->blocks[cached->block_count++] = block;
}

void cached_lane_forget(struct cached_lane *cached, size_t count)
{
    cached->computed = size_min(cached->computed, count);

    /* Last block first, so that the start of a prefix is the last of it to be evicted. */
    while (cached->block_count > blocks_for(cached->computed)) {
        block_pool_release(cached->pool, cached->blocks[--cached->block_count]);
    }
}

void cached_lane_truncate(struct cached_lane *cached, size_t count)
{
    assert(count <= cached->lane.tokens.count);
    cached->lane.tokens.count = count;
    cached->hash_count = size_min(cached->hash_count, count / KV_BLOCK_TOKENS);
    cached_lane_forget(cached, count);
}

void cached_lane_share(struct cached_lane *cached, const struct cached_lane *source)
{
    assert(cached->pool == source->pool && source->computed <= cached->lane.tokens.count);
    cached_lane_forget(cached, 0);

    for (size_t i = 0; i < blocks_for(source->computed); i++) {
        block_pool_retain(cached->pool, source->blocks[i]);
        push_block(cached, source->blocks[i]);
    }
    cached->computed = source->computed;
}

/* Puts a whole block, already retained, in the place of the first one not wholly computed. */
static void adopt_block(struct cached_lane *cached, block_id block)
{
    size_t start = cached->computed - cached->computed % KV_BLOCK_TOKENS;
    cached_lane_forget(cached, start);
    push_block(cached, block);
    cached->computed = start + KV_BLOCK_TOKENS;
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

void cached_lane_borrow(struct cached_lane *cached, const struct cached_lane *source, size_t end)
{
    size_t first = cached->computed / KV_BLOCK_TOKENS;
    size_t limit = size_min(end, source->computed) / KV_BLOCK_TOKENS;
    if (first >= limit || cached->pool != source->pool) {
        return;
    }

    size_t equal = count_equal_blocks(cached, source, limit);
    for (size_t index = first; index < equal; index++) {
        block_pool_retain(cached->pool, source->blocks[index]);
        adopt_block(cached, source->blocks[index]);
    }
}

void cached_lane_reuse(struct cached_lane *cached, size_t end)
{
    for (size_t index = cached->computed / KV_BLOCK_TOKENS; index < end / KV_BLOCK_TOKENS;
         index++) {
        block_id found = 0;
        if (!block_pool_find(cached->pool, hash_of_blocks(cached, index + 1), &found)) {
            return;
        }
        adopt_block(cached, found);
    }
}

bool cached_lane_reserve(struct cached_lane *cached)
{
    while (cached->block_count < blocks_for(cached->lane.tokens.count)) {
        block_id block = 0;
        if (!block_pool_take(cached->pool, &block)) {
            return false;
        }
        push_block(cached, block);
    }

    /* Of the blocks to be written, only a partly filled one can be shared, and so need a copy. */
    size_t slot = cached->computed % KV_BLOCK_TOKENS;
    block_id *begun = &cached->blocks[cached->computed / KV_BLOCK_TOKENS];
    return slot == 0 || block_pool_make_writable(cached->pool, begun, slot);
}

void cached_lane_advance(struct cached_lane *cached, size_t end, bool publish)
{
    assert(cached->computed < end && blocks_for(end) <= cached->block_count);

    for (size_t index = cached->computed / KV_BLOCK_TOKENS; index < blocks_for(end); index++) {
        size_t filled = size_min(KV_BLOCK_TOKENS, end - index * KV_BLOCK_TOKENS);
        block_pool_set_filled(cached->pool, cached->blocks[index], filled);

        /* Before it is computed, so that a later lane of the same pass can use it. */
        if (publish && filled == KV_BLOCK_TOKENS) {
            block_pool_publish(cached->pool, cached->blocks[index],
                               hash_of_blocks(cached, index + 1));
        }
    }
    cached->computed = end;
}

void cached_lane_free(struct cached_lane *cached)
{
    cached_lane_forget(cached, 0);
    token_list_free(&cached->lane.tokens);
    free(cached->blocks);
    free(cached->hashes);
}
