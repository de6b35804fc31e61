/* Keeps text that spells a special token from becoming that token.
 *
 * The first character of the spelling is replaced by an escape, made of Unicode noncharacters. An
 * escape passes unchanged through a chat template and a normalizer. The tokenizer restores the
 * character once it has cut out the added tokens, and so encodes the spelling as ordinary text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "model/tokenizer/tokenizer.h"

/* Appends valid UTF-8, escaping each special token that is at least in part data. `is_data` has a
 * byte for each of the text's, 0 where it is not data; NULL says that all of it is. */
void escape_special_tokens(const struct tokenizer *tokenizer, const char *text, size_t size,
                           const char *is_data, struct buffer *out);

bool escape_is_in(const char *text, size_t size);

/* Appends valid UTF-8 with each escape turned back into its character. */
void escape_undo(const char *text, size_t size, struct buffer *out);
