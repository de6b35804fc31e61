/* transformers 5 takes only the vocabulary and merges from the tokenizer.json of a model whose
 * tokenizer_class is LlamaTokenizer, and handles spaces in its own way. Older files put a space
 * after every special token; the class does that only if its configuration says `legacy`. */
#pragma once

#include <jansson.h>

/* The prepend_scheme that a tokenizer_config.json gives the class; NULL if it names another. */
const char *llama_class_scheme(const json_t *config);

/* Replaces the normalizer, pre-tokenizer and decoder in the root of a tokenizer.json, unless it is
 * a byte-level one, for which transformers ignores the class. */
void llama_class_apply(json_t *root, const char *scheme);
