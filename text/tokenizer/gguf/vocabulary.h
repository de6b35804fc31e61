/* The "tokenizer.*" metadata of a GGUF file, as the tokenizer.json and tokenizer_config.json from
 * which it was converted. Errors name the key. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "text/tokenizer/tokenizer_config.h"

/* The root of the tokenizer.json. */
json_t *gguf_vocabulary_document(const json_t *metadata, struct error *error);

/* The named tokens and the chat template. Free `out` whether or not this succeeds. */
bool gguf_vocabulary_config(const json_t *metadata, struct tokenizer_config *out,
                            struct error *error);
