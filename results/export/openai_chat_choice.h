/* A result as a choice of OpenAI's /v1/chat/completions. */
#pragma once

#include "base/buffer.h"
#include "sheaf.pb-c.h"

/* For a result that has no error. */
void openai_append_chat_choice(struct buffer *out, const Sheaf__Result *result);
