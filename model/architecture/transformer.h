/* The `load` and `forward` of every family: an embedding, layers of a mixer and an MLP that each
 * add to the stream, a norm, and a head. */
#pragma once

#include "model/architecture/family.h"

void *transformer_load(const struct architecture *self, struct loader *loader,
                       struct architecture_shape *shape);
struct architecture_outputs transformer_forward(void *network, struct backend *backend);
