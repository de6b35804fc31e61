/* A format of prompt files is one file here, one descriptor, and one row in job/prompts/prompts.c.
 */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"
#include "job/prompts/row_draft.h"

/* A format has either `read_row` or `delimiters`. */
struct prompt_format {
    const char *name; /* also its files' extension, unless it is raw */

    /* Fills the draft from a line that is valid UTF-8 and not blank. False makes it a bad row. */
    bool (*read_row)(const struct buffer *line, struct row_draft *draft, struct error *error);

    /* For a table: what may separate its cells, likeliest first. */
    const char *delimiters;
    bool is_raw; /* quotes are text */
};

extern const struct prompt_format prompt_format_jsonl;
extern const struct prompt_format prompt_format_csv;
extern const struct prompt_format prompt_format_tsv;
extern const struct prompt_format prompt_format_raw_tsv;
extern const struct prompt_format prompt_format_text;

/* Whether the text is one JSON object on one line, however large its numbers. */
bool jsonl_is_object(const char *text);
