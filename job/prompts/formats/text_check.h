/* Notices a table or JSON in a file that was assumed to be plain text, so that its header, ids or
 * braces do not become prompts. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "job/prompts/formats/line_reader.h"

/* Zero-initialise it. */
struct text_check {
    size_t line_count;

    /* If the first line could be a table's, how it divides. The second line decides. */
    char delimiter;
    size_t cell_count;
};

/* Takes each line that is not blank. False refuses the file, and names --prompts-format. */
bool text_check_line(struct text_check *check, const struct line_reader *lines,
                     struct error *error);
