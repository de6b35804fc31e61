/* Parquet, which DuckDB prints as a line about the file and then a line of JSON for each row.
 * So a row's line is its number, from 1. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/duckdb.h"
#include "job/prompts/formats/format.h"
#include "job/prompts/formats/lines.h"
#include "job/prompts/formats/parquet_text.h"
#include "job/prompts/loose_json.h"

/* DuckDB converts 2,048 rows at a time, and holds six copies of them. So a row group of long rows
 * is cut into slices of about 16 MiB, with a statement for each. Each statement decodes a whole
 * batch again, so a slice of under 128 rows would cost much time and save little memory.
 *
 * This gives the number of the first row after each cut. */
static const char cuts_query[] =
    "WITH sizes AS ("
    "    SELECT row_group_id, any_value(row_group_num_rows) AS row_count,"
    "        greatest(sum(total_uncompressed_size), 1) AS bytes"
    "    FROM parquet_metadata(" DUCKDB_INPUT ") GROUP BY row_group_id"
    "), groups AS ("
    "    SELECT row_count, greatest(row_count * 2 ** 24 / bytes, 128)::BIGINT AS step,"
    "        (sum(row_count) OVER (ORDER BY row_group_id) - row_count)::BIGINT AS start"
    "    FROM sizes"
    ") SELECT flatten(list(range(start + step, start + row_count, step) ORDER BY start))"
    "  FROM groups WHERE step < 2048";

struct parquet_file {
    struct duckdb *process; /* NULL once it has ended */
    struct line_reader lines;
    json_t *column_types;
    json_t *cuts; /* an array, or anything else for none */
};

static void close_parquet(void *state)
{
    struct parquet_file *file = state;
    duckdb_abort(file->process);
    buffer_free(&file->lines.text);
    json_decref(file->column_types);
    json_decref(file->cuts);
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

static bool read_description(struct parquet_file *file, struct error *error)
{
    json_decref(file->column_types);
    json_decref(file->cuts);
    json_t *line = json_loads(buffer_string(&file->lines.text), 0, NULL);
    file->column_types = json_incref(json_object_get(line, "columns"));
    file->cuts = json_incref(json_object_get(line, "cuts"));
    json_decref(line);

    bool ok = json_array_size(file->column_types) > 0;
    for (size_t i = 0; ok && i < json_array_size(file->column_types); i++) {
        const char *name = NULL;
        const char *type = NULL;
        ok = json_unpack(json_array_get(file->column_types, i), "[ss]", &name, &type) == 0;
    }
    return ok || error_set(error, ERROR_SYSTEM, "DuckDB gave no list of the file's columns");
}

static void append_copies(struct buffer *sql, const json_t *cuts)
{
    json_int_t start = 0;
    for (size_t i = 0; i <= json_array_size(cuts); i++) {
        json_int_t end = json_integer_value(json_array_get(cuts, i));
        buffer_append_string(sql, "COPY (FROM file");
        if (end > 0) {
            buffer_append_format(sql, " LIMIT %" JSON_INTEGER_FORMAT, end - start);
        }
        if (start > 0) {
            buffer_append_format(sql, " OFFSET %" JSON_INTEGER_FORMAT, start);
        }
        buffer_append_string(sql, ") TO " DUCKDB_OUTPUT " (FORMAT json);\n");
        start = end;
    }
}

/* `selection` is NULL for the columns as they are. DuckDB would hold a whole row group to prefetch
 * it, and the whole result of a SELECT to print it, whereas COPY streams. */
static bool start(struct parquet_file *file, int descriptor, const char *selection,
                  struct error *error)
{
    struct buffer sql = {0};
    buffer_append_format(&sql,
                         "SET disable_parquet_prefetching = true;\n"
                         "SET async_threads = 0;\n" /* with them, it polls while the pipe is full */
                         "CREATE VIEW file AS SELECT %s FROM read_parquet(" DUCKDB_INPUT ");\n"
                         "COPY (SELECT list([column_name, column_type]) AS columns, (%s) AS cuts\n"
                         "    FROM (DESCRIBE file)) TO " DUCKDB_OUTPUT " (FORMAT json);\n",
                         selection ? selection : "*", cuts_query);
    append_copies(&sql, file->cuts);

    duckdb_abort(file->process);
    file->process = duckdb_start_reading(sql.data, descriptor, error);
    buffer_free(&sql);
    if (!file->process) {
        return false;
    }

    file->lines.file = duckdb_stream(file->process);
    bool ok = next_line(file, error) && read_description(file, error);
    file->lines.number = 0;
    return ok;
}

/* Most files need nothing that their description could have changed. */
static bool restart_if_needed(struct parquet_file *file, const struct prompt_stream *stream,
                              struct error *error)
{
    char *selection = parquet_text_selection(file->column_types, stream->picker);
    bool is_needed = selection || json_array_size(file->cuts) > 0;
    bool ok = !is_needed || start(file, stream->descriptor, selection, error);
    free(selection);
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
    if (!start(file, stream->descriptor, NULL, error) || !restart_if_needed(file, stream, error)) {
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
