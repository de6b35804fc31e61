/* The `load` and `forward` of every family: RMS norms before each block, rotary positions, grouped
 * key and value heads, and a gated MLP. */
#pragma once

#include "model/architecture/family.h"

void *transformer_load(const struct architecture *self, struct loader *loader,
                       struct architecture_shape *shape);
struct architecture_outputs transformer_forward(void *network, struct backend *backend);
