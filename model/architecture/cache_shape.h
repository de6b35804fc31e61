/* The groups of a model's KV cache. Layers that keep the same positions, with heads of the same
 * shape, form a group, and share its blocks. The backend's precision decides the element type. */
#pragma once

#include "model/backend/backend.h"

enum {
    /* The recurrent states are kept like one more group, in which a block is a state. */
    CACHE_STATE_GROUP = CACHE_MAX_GROUPS
};

struct cache_group {
    struct attention_shape attention;
    size_t window; /* how many positions a query sees, its own included; 0 for all */
    size_t block_bytes;
};

struct cache_shape {
    struct cache_group groups[CACHE_STATE_GROUP + 1];
    size_t group_count; /* without the states */
};

/* What one sequence's recurrent state takes; 0 for a model without recurrent layers. */
static inline size_t cache_shape_state_bytes(const struct cache_shape *cache)
{
    return cache->groups[CACHE_STATE_GROUP].block_bytes;
}

/* Finds a place for a layer with these heads and the window of `attention`, and sets its `group`
 * and `layer`. The caller sets each group's `block_bytes` once all layers are added. */
void cache_shape_add_layer(struct cache_shape *cache, const struct attention_shape *heads,
                           struct attention *attention);

/* Makes room in the state for a layer's floats. Returns how many floats lie before them. */
size_t cache_shape_add_state(struct cache_shape *cache, size_t float_count);
