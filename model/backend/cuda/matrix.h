/* Weights on the device: loading them, and the operations that read them. */
#pragma once

#include "model/backend/cuda/state.h"

void cuda_matrices_open(struct cuda_backend *cuda);
void cuda_matrices_close(struct cuda_backend *cuda);

const struct matrix *cuda_matrix_load(struct backend *backend, const struct matrix_source *source,
                                      struct error *error);
const float *cuda_vector_load(struct backend *backend, const float *values, size_t size,
                              struct error *error);

void cuda_matrix_embed(struct backend *backend, const struct embedding *embedding,
                       struct activations *out);
void cuda_matrix_linear(struct backend *backend, const struct linear *linear,
                        enum epilogue epilogue, const struct activations *in,
                        struct activations *out);

void cuda_matrix_gated_linear(struct backend *backend, const struct gated_linear *linear,
                              const struct activations *in, struct activations *out);
