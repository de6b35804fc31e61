/* Rotary position embeddings (Su et al., 2021), from either of their spellings in config.json:
 * "rope_parameters", or the older "rope_theta" and "rope_scaling". */
#pragma once

#include "model/architecture/family.h"

/* The RoPE of a model's global layers, or of its local ones. */
struct rope {
    size_t count;             /* of frequencies, and so of rotated pairs. 0 until it is loaded */
    const float *frequencies; /* in the host's memory */
    struct rotary rotary;
    struct activations table; /* [rows, 2 × count] */

    size_t short_length; /* see model_shape */
    struct query_growth query_growth;
};

void rope_load(const struct family *family, struct loader *loader, size_t head_size, bool is_local,
               struct rope *out);
