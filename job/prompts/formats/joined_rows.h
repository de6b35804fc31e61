/* Tells a cell with line breaks from rows that two stray quotes have joined:
 *
 *     1,"Best film ever
 *     2,A screen of 27"
 *
 * Both are valid CSV, so this goes by whether the lines would be rows without their quotes. */
#pragma once

#include "job/prompts/formats/cells.h"

/* Takes each record as it was written. With one column there is no evidence, and this is false.
 * `*has_multiline_cell` starts false for each file. It is set by a true cell of several lines,
 * after which more evidence is needed, since the file's writer evidently quotes such cells. */
bool joined_rows_suspected(bool *has_multiline_cell, struct cell source, struct dialect dialect,
                           size_t column_count);
