/* Activations on the device. At bf16 each has a narrow copy for products to read, which the kernel
 * that writes the floats fills too. */
#pragma once

#include "model/backend/cuda/state.h"

void cuda_buffers_open(struct cuda_backend *cuda);
void cuda_buffers_close(struct cuda_backend *cuda);

/* Two of the backend's operations. */
bool cuda_buffers_allocate(struct backend *backend, size_t max_rows, size_t width,
                           struct activations *out, struct error *error);
const float *cuda_buffers_read(struct backend *backend, const struct activations *activations);

struct cuda_rows cuda_buffers_view(struct cuda_backend *cuda,
                                   const struct activations *activations);

/* For a kernel that is about to write that many rows, and their narrow copies. */
struct cuda_rows cuda_buffers_write(struct cuda_backend *cuda, struct activations *out,
                                    size_t rows);

/* After something has written the floats alone. */
void cuda_buffers_outdate_narrow(struct cuda_backend *cuda, const struct activations *activations);

/* The numbers at the backend's precision, for a product to read. */
const void *cuda_buffers_operand(struct cuda_backend *cuda, const struct activations *in);

/* Room for any of the activations, for each slot. It is scratch until a pass keeps its logits
 * there. */
float *cuda_buffers_spare(struct cuda_backend *cuda, size_t slot);

/* How many rows they have room for. */
size_t cuda_buffers_capacity(struct cuda_backend *cuda, const struct activations *activations);
