/* Logits stay on the device. The host gets a summary of each row, and whole rows when it asks. */
#pragma once

#include "model/backend/cuda/state.h"

void cuda_logits_open(struct cuda_backend *cuda);
void cuda_logits_close(struct cuda_backend *cuda);

/* Two of the backend's operations. */
const struct logit_summary *cuda_logits_summarise(struct backend *backend,
                                                  const struct activations *logits);
const float *cuda_logits_read_row(struct backend *backend, size_t slot, size_t row,
                                  struct error *error);
