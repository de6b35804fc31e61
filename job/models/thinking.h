/* How a job's model thinks: as its seal records it, and in tokens. */
#pragma once

#include "decoding/thinking_markers.h"
#include "sheaf.pb-c.h"
#include "text/chat/chat_template.h"
#include "text/tokenizer/tokenizer.h"

/* For a new seal, with which it is freed. NULL if the template, which may be NULL, shows none. */
Sheaf__Thinking *job_thinking_describe(const struct chat_template *template,
                                       const struct tokenizer *tokenizer);

/* What the seal records, which may be nothing at all. Never NULL. */
const Sheaf__Thinking *job_thinking_of(const Sheaf__Seal *seal);

/* NULL if it has no markers. */
struct thinking_markers *job_thinking_create_markers(const Sheaf__Thinking *thinking,
                                                     const struct tokenizer *tokenizer);

/* Accepts NULL. */
void job_thinking_free_markers(struct thinking_markers *markers);
