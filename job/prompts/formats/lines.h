/* What the formats of lines share with those that make lines of JSON. */
#pragma once

#include "job/prompts/formats/line_reader.h"
#include "job/prompts/row_draft.h"

/* Begins the draft, and fills or fails it from the current line, which is JSON. */
void lines_draft_json(const struct line_reader *lines, struct row_draft *draft);
