/* What the loader's adapters do to experts and their routers, once those are loaded. */
#pragma once

#include "model/architecture/expert_weights.h"

/* Adds the updates that adapters have under `source->names`, in the loader's scope. An adapter need
 * not follow the names of the weights, so this may be called for each way to name them. */
void adapted_experts(struct loader *loader, const struct expert_source *source, size_t chosen_count,
                     struct expert *experts);

/* The same for a module that has an output for each expert. */
void adapted_router(struct loader *loader, const struct expert_source *source, const char *module,
                    struct linear *router);
