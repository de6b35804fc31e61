/* Runs one sequence through a model, without the engine. A device has two passes in flight. */
#pragma once

#include "base/tokens.h"
#include "model/model.h"

struct forward_options {
    const char *backend;
    const char *precision;
    enum isa isa;
    size_t threads;
    size_t chunk; /* rows per pass */
};

struct forward_result {
    struct model_shape shape;
    float *logits; /* [tokens][vocabulary_size] */
    float *hidden; /* [tokens][hidden_size] */
};

bool forward_run(const char *name, const struct forward_options *options,
                 const struct token_list *tokens, struct forward_result *out, struct error *error);

void forward_result_free(struct forward_result *result);
