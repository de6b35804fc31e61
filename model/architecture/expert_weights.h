/* Loading experts, in each of the ways that they are stored. A stacked tensor is read an expert at
 * a time. */
#pragma once

#include "model/architecture/expert_config.h"

/* Some experts of the loader's scope. */
struct expert_source {
    const struct expert_names *names;
    const char *only_module; /* if there is one expert, with this name in place of "experts.0" */
    size_t count;
    struct linear_inputs input;
    size_t inner_width;
};

/* The entry of the list that this layer's weights follow, or else the first. It sets the loader's
 * scope to theirs. */
const struct expert_names *expert_weights_find(struct loader *loader,
                                               const struct expert_names *list, size_t layer);

/* An array from `loader_keep`, even if the loader has failed. */
struct expert *expert_weights_load(struct loader *loader, const struct expert_source *source);

/* A module of the scope with an output for each expert. It is multiplied in float32 at every
 * precision, since a small error in it can choose another expert. */
struct linear expert_weights_load_router(struct loader *loader, const struct expert_source *source,
                                         const char *module);
