/* Finds a table's header, and with it the table's dialect and the meaning of each column. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "decoding/settings/settings.h"
#include "job/prompts/formats/records.h"
#include "job/prompts/prompt_stream.h"

enum {
    TABLE_MAX_COLUMNS = 1000,
    TABLE_MAX_TITLE_RECORDS = 20,
};

enum column_kind {
    COLUMN_TEXT,     /* an empty cell is empty text, unless it would be the whole prompt */
    COLUMN_OPTIONAL, /* text, but an empty cell is no value */
    COLUMN_JSON,     /* optional too */
    COLUMN_SETTING,
    COLUMN_UNNAMED,
};

struct column {
    char *name; /* as Sheaf or the job spells it, if either knows it */
    enum column_kind kind;
    const struct setting *setting;
};

/* Zero-initialise it, and free it whether or not it is found. */
struct table_header {
    struct dialect dialect;
    struct column *columns;
    size_t column_count; /* up to the last that has a name; 0 for an empty file */
    uint64_t line;
    bool follows_title;
};

/* The header is the first record to have every column that the job needs, under one of the
 * `delimiters` or that of Excel's sep= line. It is left as the current record. The caller sets
 * `out->dialect.is_raw`. */
bool table_header_find(struct record_reader *records, const char *delimiters,
                       const struct prompt_stream *stream, struct table_header *out,
                       struct error *error);

void table_header_free(struct table_header *header);
