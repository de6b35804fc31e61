/* Parquet, which DuckDB prints as a line with the columns' types and then a line of JSON for each
 * row. So a row's line is its number, from 1. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/duckdb.h"
#include "job/prompts/formats/format.h"
#include "job/prompts/formats/lines.h"
#include "job/prompts/loose_json.h"

struct parquet_file {
    struct duckdb *process; /* NULL once it has ended */
    struct line_reader lines;
    json_t *column_types;
};

static void close_parquet(void *state)
{
    struct parquet_file *file = state;
    duckdb_abort(file->process);
    buffer_free(&file->lines.text);
    json_decref(file->column_types);
    free(file);
}

/* Only DuckDB's exit tells the end of the rows from a failure. */
static bool next_line(struct parquet_file *file, struct error *error)
{
    if (!line_reader_next(&file->lines, error)) {
        return false;
    }
    if (!file->lines.at_end) {
        return true;
    }

    struct duckdb *process = file->process;
    file->process = NULL;
    return duckdb_finish(process, error);
}

static bool read_types(struct parquet_file *file, struct error *error)
{
    json_decref(file->column_types);
    json_t *line = json_loads(buffer_string(&file->lines.text), 0, NULL);
    file->column_types = json_incref(json_object_get(line, "columns"));
    json_decref(line);

    bool ok = json_array_size(file->column_types) > 0;
    for (size_t i = 0; ok && i < json_array_size(file->column_types); i++) {
        const char *name = NULL;
        const char *type = NULL;
        ok = json_unpack(json_array_get(file->column_types, i), "[ss]", &name, &type) == 0;
    }
    return ok || error_set(error, ERROR_SYSTEM, "DuckDB gave no list of the file's columns");
}

/* `columns` is what to select. DuckDB would hold a whole row group to prefetch it, and the whole
 * result of a SELECT to print it, whereas COPY streams. */
static bool start(struct parquet_file *file, int descriptor, const char *columns,
                  struct error *error)
{
    char *sql = memory_format(
        "SET disable_parquet_prefetching = true;\n"
        "SET async_threads = 0;\n" /* with them, it polls while the pipe is full */
        "CREATE VIEW file AS SELECT %s FROM read_parquet(" DUCKDB_INPUT ");\n"
        "COPY (SELECT list([column_name, column_type]) AS columns FROM (DESCRIBE file))\n"
        "    TO '/dev/stdout' (FORMAT json);\n"
        "COPY (FROM file) TO '/dev/stdout' (FORMAT json);",
        columns);
    duckdb_abort(file->process);
    file->process = duckdb_start_reading(sql, descriptor, error);
    free(sql);
    if (!file->process) {
        return false;
    }

    file->lines.file = duckdb_stream(file->process);
    bool ok = next_line(file, error) && read_types(file, error);
    file->lines.number = 0;
    return ok;
}

static bool is_read_as_text(const struct field_picker *picker, const char *name)
{
    return field_picker_has_name(picker, name) || field_picker_is_prompt(picker, name);
}

/* Some writers do not mark text as such. DuckDB would print it with escapes such as \xC3, which
 * suit bytes that are carried along, but not a prompt. */
static bool decode_text_columns(struct parquet_file *file, const struct prompt_stream *stream,
                                struct error *error)
{
    struct buffer columns = {0};
    for (size_t i = 0; i < json_array_size(file->column_types); i++) {
        const json_t *pair = json_array_get(file->column_types, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        const char *type = json_string_value(json_array_get(pair, 1));
        if (strcmp(type, "BLOB") == 0 && is_read_as_text(stream->picker, name)) {
            buffer_append_string(&columns, columns.size > 0 ? ", decode(" : "* REPLACE (decode(");
            duckdb_append_name(&columns, name);
            buffer_append_string(&columns, ") AS ");
            duckdb_append_name(&columns, name);
        }
    }
    if (columns.size == 0) {
        return true;
    }

    buffer_append_byte(&columns, ')');
    bool ok = start(file, stream->descriptor, columns.data, error);
    buffer_free(&columns);
    return ok;
}

static void *open_parquet(struct prompt_stream *stream, struct error *error)
{
    struct stat status;
    if (fstat(stream->descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        error_set(error, ERROR_BAD_INPUT, "Parquet cannot be read from a pipe; save it to a file");
        return NULL;
    }

    struct parquet_file *file = memory_allocate(1, sizeof *file);
    if (!start(file, stream->descriptor, "*", error) || !decode_text_columns(file, stream, error)) {
        close_parquet(file);
        return NULL;
    }
    stream->column_types = file->column_types;
    return file;
}

/* Parquet has its own null, so NaN and the infinities are values. JSON has no such numbers, and
 * keeps them as strings, which an export reads back into the column's type. */
static void quote_non_finite(struct buffer *line)
{
    if (!strstr(line->data, "NaN") && !strstr(line->data, "Infinity")) {
        return;
    }

    struct buffer quoted = {0};
    const char *cursor = line->data;
    for (struct json_span token; (token = json_next_token(&cursor)).size > 0;) {
        if (token.text[0] != '"' && !loose_json_is_strict(token)) {
            json_append_string(&quoted, token.text, token.size);
        } else {
            buffer_append(&quoted, token.text, token.size);
        }
    }
    buffer_free(line);
    *line = quoted;
}

static bool next_row(void *state, struct row_draft *draft, bool *found, struct error *error)
{
    struct parquet_file *file = state;
    bool ok = !file->process || next_line(file, error);
    *found = ok && file->process;
    if (*found) {
        quote_non_finite(&file->lines.text);
        lines_draft_json(&file->lines, draft);
    }
    return ok;
}

const struct prompt_format prompt_format_parquet = {
    .name = "parquet",
    .other_extension = "pq",
    .is_binary = true,
    .open = open_parquet,
    .next = next_row,
    .close = close_parquet,
};
