#include "model/architecture/cache_shape.h"

#include <assert.h>

#include "base/bounds.h"

static bool is_alike(const struct cache_group *a, const struct cache_group *b)
{
    return a->window == b->window && a->attention.head_count == b->attention.head_count &&
           a->attention.kv_head_count == b->attention.kv_head_count &&
           a->attention.head_size == b->attention.head_size;
}

void cache_shape_add_layer(struct cache_shape *cache, const struct attention_shape *heads,
                           struct attention *attention)
{
    /* A window that spans the context hides nothing. */
    size_t window = attention->window < heads->context_length ? attention->window : 0;
    struct cache_group wanted = {.attention = *heads, .window = window};
    wanted.attention.layer_count = 0;

    size_t group = 0;
    while (group < cache->group_count && !is_alike(&cache->groups[group], &wanted)) {
        group++;
    }
    if (group == cache->group_count) {
        assert(group < CACHE_MAX_GROUPS);
        cache->groups[cache->group_count++] = wanted;
    }

    attention->group = group;
    attention->layer = cache->groups[group].attention.layer_count++;
}

size_t cache_shape_add_state(struct cache_shape *cache, size_t float_count)
{
    size_t *bytes = &cache->groups[CACHE_STATE_GROUP].block_bytes;
    size_t offset = *bytes / sizeof(float);
    *bytes += size_round_up(float_count, STATE_ALIGNMENT) * sizeof(float);
    return offset;
}
