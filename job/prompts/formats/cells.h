/* The cells of a table, and the dialects in which tables are written. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Spreadsheets save "CSV" with any of these, likeliest first. */
#define CSV_DELIMITERS ",;\t|"

struct dialect {
    char delimiter;
    bool is_padded; /* spaces around a cell are not part of it */
    bool is_raw;    /* quotes are text, so a record is always one line */
};

/* Its text has a NUL after it. */
struct cell {
    const char *text;
    size_t size;
};

/* Without white space at its ends, and so perhaps without a NUL after it. */
struct cell cell_trim(struct cell cell);

/* Cuts a line with no regard for quotes, to judge whether it is a table's row or prose. It takes
 * the next cell from `*rest`, trimmed; false when none is left. A delimiter with a space after it
 * is punctuation, unless it is a tab or the dialect is padded. */
bool plain_cell_next(struct cell *rest, struct dialect dialect, struct cell *out);
