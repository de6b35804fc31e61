/* What tokenizer_config.json and special_tokens_map.json say. A model need not have either.
 * A GGUF file says the same in its metadata. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "model/files/checkpoint.h"

struct tokenizer_config {
    json_t *named_tokens; /* an object of strings, such as "eos_token" */
    json_t *added_tokens; /* an array in the order of their ids, each as in tokenizer.json */

    /* As it is written there, or else in a wrapper's own file; NULL if there is none. */
    json_t *chat_template;
    const char *chat_template_file;

    /* A constant, if transformers handles this model's spaces as llama_class.h says; else NULL. */
    const char *llama_scheme;
};

/* Free `out` whether or not this succeeds. */
bool tokenizer_config_read(const struct checkpoint *checkpoint, struct tokenizer_config *out,
                           struct error *error);

void tokenizer_config_free(struct tokenizer_config *config);
