/* Shortening a prompt that is frame text, the row's own text, and frame text again. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/tokens.h"
#include "decoding/settings.h"
#include "model/tokenizer/tokenizer.h"
#include "row.pb-c.h"

/* `tokens` are those of the row's whole prompt. If they are more than `room`, they become those of
 * the prompt with characters cut from one `side` of its own text, so that one more would not fit.
 * ERROR_PROMPT_TOO_LONG if the frame leaves no room for any. */
bool framed_text_fit(const struct tokenizer *tokenizer, const Sheaf__Row *row, enum truncation side,
                     size_t room, struct token_list *tokens, struct error *error);
