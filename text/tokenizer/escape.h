/* Keeps text that spells a special token from becoming that token.
 *
 * The first character of the spelling is replaced by an escape, made of Unicode noncharacters. An
 * escape passes unchanged through a chat template and a normalizer. The tokenizer restores the
 * character once it has cut out the added tokens, and so encodes the spelling as ordinary text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "text/tokenizer/escape_code.h"
#include "text/tokenizer/tokenizer.h"

enum escape_level {
    ESCAPE_NOTHING,
    ESCAPE_TOKENS, /* each special token that is at least in part data */
    ESCAPE_STARTS, /* also each character of data with which one could begin, were text cut out */
    ESCAPE_LEVEL_COUNT,
};

/* Appends valid UTF-8 with its escapes. `is_data` has a byte for each of the text's, 0 where it is
 * not data; NULL says that all of it is. */
void escape_text(const struct tokenizer *tokenizer, enum escape_level level, const char *text,
                 size_t size, const char *is_data, struct buffer *out);

/* How many special tokens a text spells without an escape. */
size_t escape_count_special_tokens(const struct tokenizer *tokenizer, const char *text,
                                   size_t size);
