/* GGUF's tensors, with the names and the order of rows that transformers gives them. */
#pragma once

#include "model/files/gguf/architecture.h"

struct gguf_weight {
    struct tensor tensor; /* it owns its name, and reads the stored tensor's file */
    uint32_t *order;
};

/* Start with zeros. */
struct gguf_weights {
    struct gguf_weight *items;
    size_t count;
    size_t capacity;
};

/* For a translation whose configuration is complete. A tensor that the architecture does not know
 * is an error. Layers that only predict further tokens are left out. */
bool gguf_weights_translate(const struct gguf_architecture *architecture,
                            const struct translation *translation, struct gguf_weights *out);

void gguf_weights_free(struct gguf_weights *weights);
