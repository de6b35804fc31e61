/* Requests of the OpenAI Batch format, which are lines of a JSONL file:
 *
 *     {"custom_id": "q1", "method": "POST", "url": "/v1/completions", "body": {"prompt": "Hi"}} */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/buffer.h"
#include "job/prompts/row_draft.h"

/* Whether a line is a request rather than a plain row. It looks only at names. */
bool openai_is_request(const json_t *line);

/* Chooses the request's endpoint, or fails the draft. */
void openai_begin(const json_t *line, struct row_draft *draft);

/* Then takes each member of the line, in place of row_draft_add_field. */
void openai_add_field(struct row_draft *draft, const char *name, const struct buffer *json);
