/* The merges of a SentencePiece vocabulary (Kudo and Richardson, 2018), which stores none: any two
 * tokens that spell a third may join, and the third with the highest score is made first. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "text/tokenizer/gguf/tokens.h"

/* A list of pairs. `vocab` is what gguf_tokens_list has filled. */
json_t *gguf_scores_to_merges(const struct gguf_tokens *tokens, const json_t *vocab,
                              struct error *error);
