/* Architectures: how a family's configuration, weights and forward pass fit together. */
#pragma once

#include <jansson.h>

#include "model/architecture/loader.h"
#include "model/backend/backend.h"

struct architecture_shape {
    size_t vocabulary_size;
    size_t hidden_size;
    struct attention_shape attention;
};

/* What a forward pass leaves behind. */
struct architecture_outputs {
    const struct activations *hidden; /* a row per output of the pass, after the final norm */
    const struct activations *logits; /* a row per scored output */
};

struct architecture {
    const char *model_type; /* as config.json names it */

    /* Reads the configuration, and asks the loader for every weight and buffer. Returns the
     * network as one block to free(), even if the loader has failed. */
    void *(*load)(const struct architecture *self, struct loader *loader,
                  struct architecture_shape *shape);

    /* Issues the operations of the pass that the backend has begun. */
    struct architecture_outputs (*forward)(void *network, struct backend *backend);

    /* For one that is a description over the shared transformer; see family.h. */
    const struct family *family;
};

extern const struct architecture architecture_gpt2;
extern const struct architecture architecture_llama;
extern const struct architecture architecture_mistral;
extern const struct architecture architecture_qwen2;
extern const struct architecture architecture_qwen3;
extern const struct architecture architecture_gemma3_text;

/* The architecture that a config.json names. */
const struct architecture *architecture_find(const json_t *config, struct error *error);
