/* A result as a JSON object on one line, with the fields of docs/results.md. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "sheaf.pb-c.h"

void result_json_append(struct buffer *out, const Sheaf__Result *result);

/* A blank result that failed, which has the fields that every export should. */
void result_json_append_blank(struct buffer *out);

/* Adds the member "tool_calls", as an assistant's message has it. Each call's arguments are an
 * object, or a string that holds that object's JSON. */
void result_json_put_calls(struct buffer *out, const Sheaf__Result *result, bool quotes_arguments);
