/* The "tokenizer.ggml.*" metadata of a GGUF file, as the tokenizer.json from which it was
 * converted. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* The root of the tokenizer.json. Errors name the key. */
json_t *gguf_vocabulary_document(const json_t *metadata, struct error *error);
