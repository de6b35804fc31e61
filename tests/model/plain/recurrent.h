/* The order of the recurrent layers' arithmetic, which is float32 at both precisions, in plain
 * scalar C. Every kernel gives these bits. Each call takes one row. */
#pragma once

#include "model/backend/backend.h"

/* The state is [channels][taps - 1], oldest first. */
void plain_convolve(const struct convolution *convolution, const float *in, float *state,
                    float *out);

/* One head, whose state is [value_size][key_size]. */
void plain_delta_rule(const struct delta_rule *rule, size_t head, const float *in, float *state,
                      float *out);

float plain_gate(float gate, float value);
