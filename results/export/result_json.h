/* A result as a JSON object on one line, with the fields of docs/results.md. */
#pragma once

#include "base/buffer.h"
#include "sheaf.pb-c.h"

void result_json_append(struct buffer *out, const Sheaf__Result *result);

/* A blank result that failed, which has the fields that every export should. */
void result_json_append_blank(struct buffer *out);
