/* A reply's `usage`, under the names of completions and chats, or those of responses. */
#pragma once

#include "results/export/openai/shape.h"

void usage_put_completion(struct buffer *out, struct reply_usage usage);
void usage_put_response(struct buffer *out, struct reply_usage usage);
