/* transformers 5 takes only the vocabulary and merges from the tokenizer.json of a model whose
 * tokenizer_class is LlamaTokenizer, and handles spaces in its own way. Older files put a space
 * after every special token; the class does that only if its configuration says `legacy`. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* SentencePiece's U+2581, which stands for a space. */
#define SPACE_MARK "\xE2\x96\x81"

/* The prepend_scheme that a tokenizer_config.json gives the class; NULL if it names another. */
const char *llama_class_scheme(const json_t *config);

/* The class's pre-tokenizer and decoder, as a tokenizer.json has them. */
json_t *llama_class_metaspace(const char *scheme);
json_t *llama_class_decoder(bool strips_space);

/* Replaces the normalizer, pre-tokenizer and decoder in the root of a tokenizer.json, unless it is
 * a byte-level one, for which transformers ignores the class. */
void llama_class_apply(json_t *root, const char *scheme);
