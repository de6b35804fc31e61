/* The rows of a CSV or TSV file. Each cell is a field, named by its column. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "job/prompts/formats/format.h"
#include "job/prompts/formats/joined_rows.h"
#include "job/prompts/formats/records.h"
#include "job/prompts/formats/table_header.h"
#include "job/prompts/row_draft.h"

/* Zero-initialise it, and free it whether or not it opens. */
struct table {
    struct record_reader records;
    struct table_header header;
    struct buffer header_source;
    struct joined_rows joined_rows;
    struct buffer json; /* of one cell */
};

/* Reads up to the header, and refuses a table that lacks a column which the job needs. */
bool table_open(struct table *table, struct line_reader *lines, const struct prompt_format *format,
                const struct field_picker *picker, struct error *error);

/* Moves to the next row, which starts on `records.line`, or sets `records.at_end`. False means that
 * the file as a whole is unreadable. */
bool table_next(struct table *table, struct error *error);

/* Fills the draft from that row. False makes it a bad row. */
bool table_read_row(struct table *table, struct row_draft *draft, struct error *error);

void table_free(struct table *table);
