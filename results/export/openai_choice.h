/* A result as a choice of OpenAI's /v1/completions. */
#pragma once

#include "base/buffer.h"
#include "sheaf.pb-c.h"

/* For a result that has no error. */
void openai_append_text_choice(struct buffer *out, const Sheaf__Result *result);

/* Appends a JSON string. Only a request's results hold the text of their tokens; `text` is NULL for
 * others. */
void openai_append_token_name(struct buffer *out, int32_t id, const ProtobufCBinaryData *text);
