/* A result as a choice of OpenAI's /v1/completions. */
#pragma once

#include "base/buffer.h"
#include "sheaf.pb-c.h"

/* For a result that has no error. */
void openai_append_text_choice(struct buffer *out, const Sheaf__Result *result);
