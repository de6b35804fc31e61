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

/* `source` is one record as it was written. With one column nothing tells, and this is false. */
bool joined_rows_suspected(struct cell source, struct dialect dialect, size_t column_count);
