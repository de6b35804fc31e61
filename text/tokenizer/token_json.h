/* Token ids as a user writes them: a JSON array. */
#pragma once

#include <jansson.h>

#include "text/tokenizer/tokenizer.h"

/* Checks the ids, and appends their text as tokenizer_decode does. */
bool token_json_decode(const struct tokenizer *tokenizer, const json_t *list, struct buffer *out,
                       struct error *error);
