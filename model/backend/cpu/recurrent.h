/* The operations of backend.h that carry a recurrent state along each sequence. */
#pragma once

#include "model/backend/backend.h"

void cpu_convolve(struct backend *backend, const struct convolution *convolution,
                  const struct activations *in, struct activations *out);
void cpu_delta_rule(struct backend *backend, const struct delta_rule *rule,
                    const struct activations *in, struct activations *out);
