/* Tells a cell with line breaks from rows that two stray quotes have joined:
 *
 *     1,"Best film ever
 *     2,A screen of 27"
 *
 * Both are valid CSV, so this goes by whether the lines would be rows without their quotes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "job/prompts/formats/records.h"

/* Zero-initialise it for each file. */
struct joined_rows {
    bool has_seen_line_break; /* in a true cell, so the file's writer does quote such cells */
};

/* Takes each record as it was written. With one column nothing tells, and this is false. */
bool joined_rows_suspected(struct joined_rows *state, struct cell source, struct dialect dialect,
                           size_t column_count);
