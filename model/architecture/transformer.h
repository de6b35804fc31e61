/* The `load` and `forward` of every family: an RMS norm before each attention and MLP, rotary
 * positions, grouped-query attention, and a gated MLP. */
#pragma once

#include "model/architecture/family.h"

void *transformer_load(const struct architecture *self, struct loader *loader,
                       struct architecture_shape *shape);
struct architecture_outputs transformer_forward(void *network, struct backend *backend);
