/* Weight matrices on the CPU: packing them into panels, products, and look-ups.
 * These are operations of backend.h. */
#pragma once

#include "model/backend/backend.h"

const struct matrix *cpu_matrix_load(struct backend *backend, const struct matrix_source *source,
                                     struct error *error);

void cpu_matrix_linear(struct backend *backend, const struct linear *linear, enum ending ending,
                       const struct activations *in, struct activations *out);

void cpu_matrix_embed(struct backend *backend, const struct embedding *embedding,
                      struct activations *out);
