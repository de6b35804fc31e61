/* Encoding and truncating a prompt. Its frame is what a template puts around the row's own text.
 * Only the own text is cut, so that the instructions survive. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/tokens.h"
#include "decoding/settings/settings.h"
#include "job/models/models.h"
#include "job/render/conversation.h"

struct framed_text {
    const char *text;
    size_t size;

    /* How much of each end of `text` is frame. */
    size_t before_bytes;
    size_t after_bytes;

    /* A mask, as in row_text.h; NULL if none of the text is data. */
    const char *is_data;

    /* NULL, or a further frame: the text is this conversation's last user message. */
    const struct conversation *conversation;
};

bool framed_text_has_frame(const struct framed_text *prompt);

/* Appends the tokens of the whole prompt: all that a conversation's template writes, or those of a
 * plain text that belong inside the tokenizer's frame. */
bool framed_text_encode(const struct job_models *models, const struct framed_text *prompt,
                        struct token_list *out, struct error *error);

/* `tokens` are those of the whole prompt. If they are more than `room`, they become those of the
 * prompt with characters cut from one `side` of its own text, so that one more would not fit.
 * ERROR_PROMPT_TOO_LONG if the frame leaves no room for any. */
bool framed_text_fit(const struct job_models *models, const struct framed_text *prompt,
                     enum truncation side, size_t room, struct token_list *tokens,
                     struct error *error);
