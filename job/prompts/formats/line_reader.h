/* The lines of a text file that are not blank, in bounded memory. A line ends at LF, CRLF or CR,
 * and loses any byte order mark at its start. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

/* Set `file` and zero the rest. The caller closes `file` and frees `text`. */
struct line_reader {
    FILE *file;

    /* The current line. */
    struct buffer text; /* without its ending */
    uint64_t number;    /* from 1, counting blank lines */
    bool too_long;      /* it is over the limit of a row, and `text` is only its start */

    bool at_end; /* there is no current line */
    bool after_carriage_return;
    size_t excess_bytes; /* skipped in long lines, less the bytes of the good lines since */
};

/* Moves to the next line, or sets `at_end`. False means that the file as a whole is unreadable. */
bool line_reader_next(struct line_reader *reader, struct error *error);

/* The same, but it stops at a blank line too. */
bool line_reader_next_any(struct line_reader *reader, struct error *error);

/* For a format that finds the ends of its rows itself: empties the text, and adds a byte to it.
 * False means that too much has been past the limit, and the file is refused. */
void line_reader_clear(struct line_reader *reader);
bool line_reader_add(struct line_reader *reader, char byte, struct error *error);

/* Sets the ERROR_BAD_ROW of a line that is too long, and returns false. */
bool line_refuse_size(struct error *error);

/* ERROR_BAD_ROW unless the bytes are UTF-8 without a NUL. */
bool line_check_encoding(const char *text, size_t size, struct error *error);
