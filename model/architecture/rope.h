/* The frequencies of rotary position embeddings (Su et al., 2021), from either of their spellings
 * in config.json: "rope_parameters", or the older "rope_theta" and "rope_scaling". */
#pragma once

#include "model/architecture/family.h"

/* `head_size` / 2 frequencies, for the global layers or the local ones. The caller frees them. */
float *rope_frequencies(const struct family *family, struct loader *loader, size_t head_size,
                        bool is_local);
