/* The records of a delimited file, parsed by libcsv in bounded memory. A record can be read in
 * several dialects until record_pass moves on. A line break inside a cell is always LF. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "job/prompts/formats/cells.h"
#include "job/prompts/formats/line_reader.h"

/* Set `lines.file` and zero the rest. */
struct record_reader {
    struct line_reader lines;

    /* The current record. */
    uint64_t line;
    uint64_t last_line;
    size_t cell_count;
    struct error flaw; /* why it has no cells; its code is otherwise ERROR_NONE */
    bool at_end;       /* there is none */

    /* Its cells, each with a NUL, and where each one's NUL is. */
    struct buffer cells;
    size_t *cell_ends;
    size_t cell_capacity;

    /* Lines that were read but not passed, each with an LF. The record is [start, end). */
    struct buffer ahead;
    size_t start;
    size_t end;
    uint64_t passed_lines;
    size_t reread_bytes;
};

/* Parses the record after those passed. A badly quoted one is a single line with a flaw, so that
 * the rows after it survive. False means that the file as a whole is unreadable. */
bool record_read(struct record_reader *reader, struct dialect dialect, struct error *error);

/* Makes the current record only its first line, with a flaw that gives the cause and the remedy.
 * The other lines are read again. False as for record_read. */
bool record_refuse_quotes(struct record_reader *reader, struct dialect dialect, const char *cause,
                          struct error *error);

void record_pass(struct record_reader *reader);

struct cell record_cell(const struct record_reader *reader, size_t index);

/* The current record as it was written, with its last LF and no NUL. */
struct cell record_source(const struct record_reader *reader);

/* How many of its cells hold more than white space. */
size_t record_filled_count(const struct record_reader *reader);

void record_reader_free(struct record_reader *reader);
