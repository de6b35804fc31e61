/* Cells of a CSV file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* `text` is UTF-8 with a NUL after `size`. A guarded cell is safe to open in a spreadsheet: a NUL
 * inside it becomes U+FFFD, and text that would run as a formula gets an apostrophe in front. */
void csv_cell_append(struct buffer *out, const char *text, size_t size, bool is_guarded);
