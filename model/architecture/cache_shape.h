/* The groups of a model's KV cache. Layers that keep the same positions, with heads of the same
 * shape, form a group, and share its blocks. The backend's precision decides the element type. */
#pragma once

#include "model/backend/backend.h"

struct cache_group {
    struct attention_shape attention;
    size_t window; /* how many positions a query sees, its own included; 0 for all */
    size_t block_bytes;
};

struct cache_shape {
    struct cache_group groups[CACHE_MAX_GROUPS];
    size_t group_count;
};

/* Finds a place for a layer with these heads and the window of `attention`, and sets its `group`
 * and `layer`. The caller sets each group's `block_bytes` once all layers are added. */
void cache_shape_add_layer(struct cache_shape *cache, const struct attention_shape *heads,
                           struct attention *attention);
