/* A mixture of experts on the CPU. All but the last function are operations of backend.h. */
#pragma once

#include "model/backend/cpu/state.h"

bool cpu_experts_load_matrices(struct backend *backend, const struct matrix_source *sources,
                               size_t count, const struct matrix **out, struct error *error);

void cpu_experts_mix(struct backend *backend, const struct experts *experts,
                     const struct activations *routes, enum epilogue epilogue,
                     const struct activations *in, struct activations *out);

/* Accepts NULL. */
void cpu_experts_close(struct cpu_experts *state);
