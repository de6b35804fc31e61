/* An architecture reads a model's configuration and weights, and issues its forward pass. */
#pragma once

#include "model/architecture/cache_shape.h"
#include "model/architecture/loader.h"
#include "model/architecture/placeholders.h"
#include "model/backend/backend.h"

struct architecture_shape {
    size_t vocabulary_size; /* see model_shape, as for short_length */
    size_t hidden_size;
    size_t context_length;
    size_t short_length;
    struct cache_shape cache;
    struct placeholders placeholders;
};

/* What a forward pass leaves behind. */
struct architecture_outputs {
    const struct activations *hidden; /* a row per output of the pass, after the final norm */
    const struct activations *logits; /* a row per scored output */
};

struct architecture {
    const char *model_type; /* as config.json names it */

    /* Reads the configuration, and asks the loader for every weight and buffer. Fills in
     * `shape`, which starts zeroed. Returns the network from `loader_keep`, even if the loader
     * has failed. */
    void *(*load)(const struct architecture *self, struct loader *loader,
                  struct architecture_shape *shape);

    /* Issues the operations of the pass that the backend has begun. */
    struct architecture_outputs (*forward)(void *network, struct backend *backend);
};
