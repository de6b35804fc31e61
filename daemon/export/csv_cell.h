/* Cells of a CSV file that spreadsheets and pandas both read as the text that they hold. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

/* `text` is UTF-8 with a NUL after `size`. A NUL inside it becomes U+FFFD, and text that a
 * spreadsheet would run as a formula gets an apostrophe in front. */
void csv_cell_append(struct buffer *out, const char *text, size_t size);
