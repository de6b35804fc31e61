/* One line of JSON Lines: an object of a row's fields, or a request of the OpenAI Batch format. */
#pragma once

#include "job/prompts/row_draft.h"

/* Fills the draft from a line that is valid UTF-8. False makes it a bad row. */
bool jsonl_read_row(const struct buffer *line, struct row_draft *draft, struct error *error);

/* Whether the text is one JSON object on one line, however large its numbers. */
bool jsonl_is_object(const char *text);
