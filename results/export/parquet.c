/* The table of sheet.h as Parquet. Its first pass settles each column's type. The rows then go as
 * JSON lines to DuckDB, which writes the file. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/bounds.h"
#include "base/json.h"
#include "base/memory.h"
#include "job/duckdb.h"
#include "results/export/column_type.h"
#include "results/export/fields.h"
#include "results/export/sheet.h"

enum {
    MAX_STRUCT_MEMBERS = 2048, /* in all columns together */
    LEAST_LINE_BYTES = 4 << 20,
    MOST_LINE_BYTES = 128 << 20,

    /* DuckDB holds this many rows at a time, in several forms, however long they are. */
    BATCH_ROWS = 2048,
    BATCH_COPIES = 8,
    LEAST_MEMORY_BYTES = 1 << 30,
};

/* These do not depend on which values a job happens to have. */
static const char *const result_types[][2] = {
    {"index", "BIGINT"},
    {"sample", "BIGINT"},
    {"prompt_token_ids", "INTEGER[]"},
    {"token_ids", "INTEGER[]"},
    {"logprob", "DOUBLE"},
    {"token_logprobs", "FLOAT[]"},
    {"top_logprobs", "STRUCT(id INTEGER, text VARCHAR, logprob FLOAT)[][]"},
    {"prompt_logprobs", "FLOAT[]"},
    {"prompt_top_logprobs", "STRUCT(id INTEGER, text VARCHAR, logprob FLOAT)[][]"},
    {"tool_calls",
     "STRUCT(id VARCHAR, type VARCHAR, function STRUCT(name VARCHAR, arguments JSON))[]"},
    {"score", "DOUBLE"},
    {"prompt_tokens", "BIGINT"},
    {"completion_tokens", "BIGINT"},
    {"reasoning_tokens", "BIGINT"},
    {"truncated_tokens", "BIGINT"},
    {"error", "STRUCT(code VARCHAR, message VARCHAR)"},
};

struct typed_column {
    const char *declared; /* NULL if the type is to be found from the values */
    struct column_type found;
    size_t longest_bytes;
    char label[sizeof "c18446744073709551615"]; /* what the lines for DuckDB call it */
};

struct parquet {
    json_t *declared_types;       /* by key */
    struct typed_column *columns; /* by the number of the sheet's column */
    size_t column_count;
    size_t column_capacity;
    size_t members_left;
};

/* Types */

/* Every id is then the text of an integer, also a row's number that stands in for a null. */
static bool has_integer_ids(const Sheaf__JobHeader *header, const char *id_type)
{
    static const char *const integers[] = {"SMALLINT",  "INTEGER",  "BIGINT",
                                           "USMALLINT", "UINTEGER", "UBIGINT"};
    bool is_integer = false;
    for (size_t i = 0; id_type && i < ARRAY_LENGTH(integers); i++) {
        is_integer |= strcmp(id_type, integers[i]) == 0;
    }

    json_t *job = header->job_json ? json_loads(header->job_json, JSON_ALLOW_NUL, NULL) : NULL;
    const char *id_field = json_string_value(json_object_get(job, "id_field"));
    bool is_own = !id_field || strcmp(id_field, "id") == 0;
    json_decref(job);
    return is_integer && is_own;
}

static json_t *declare_types(const Sheaf__JobHeader *header)
{
    json_t *types = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(result_types); i++) {
        json_object_set_new(types, result_types[i][0], json_string(result_types[i][1]));
    }

    json_t *inputs =
        header->column_types_json ? json_loads(header->column_types_json, 0, NULL) : NULL;
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *pair = json_array_get(inputs, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        char *key = memory_format("meta.%s", name ? name : "");
        json_object_set(types, key, json_array_get(pair, 1));
        free(key);
    }
    json_decref(inputs);

    json_t *id_type = json_object_get(types, "meta.id");
    if (has_integer_ids(header, json_string_value(id_type))) {
        json_object_set(types, "id", id_type);
    }
    return types;
}

static struct typed_column *typed_column_of(struct parquet *parquet,
                                            const struct sheet_column *column)
{
    parquet->columns = memory_grow(parquet->columns, &parquet->column_capacity, column->number + 1,
                                   sizeof *parquet->columns);
    while (parquet->column_count <= column->number) {
        parquet->columns[parquet->column_count++] = (struct typed_column){0};
    }

    struct typed_column *typed = &parquet->columns[column->number];
    if (typed->longest_bytes == 0) {
        typed->declared = json_string_value(json_object_get(parquet->declared_types, column->key));
        typed->longest_bytes = strlen("null");
        snprintf(typed->label, sizeof typed->label, "c%zu", column->number);
    }
    return typed;
}

static void observe(void *context, const struct sheet_column *column)
{
    struct parquet *parquet = context;
    struct typed_column *typed = typed_column_of(parquet, column);
    typed->longest_bytes = size_max(typed->longest_bytes, column->value.size);

    /* In a schema or a logit bias, a member that is null would not mean one that is absent. */
    bool is_setting = strncmp(column->key, "settings.", strlen("settings.")) == 0;
    if (is_setting && column->value.text[0] == '{') {
        column_type_use_json(&typed->found);
    } else if (!typed->declared) {
        column_type_observe(&typed->found, column->value, &parquet->members_left);
    }
}

/* The statement */

static bool is_taken(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *other = json_string_value(json_array_get(names, i));
        if (other && strcasecmp(other, name) == 0) {
            return true;
        }
    }
    return false;
}

/* DuckDB ignores the case of names. So an input column such as "Text" gets a prefix, as "text" has.
 * The columns of results choose first. */
static json_t *choose_names(const struct sheet *sheet)
{
    size_t count = sheet_column_count(sheet);
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct sheet_column *column = sheet_column_at(sheet, i);
        bool is_data = strncmp(column->key, "meta.", strlen("meta.")) == 0;
        bool keeps_name = !is_data && !is_taken(names, column->heading);
        json_array_append_new(names, keeps_name ? json_string(column->heading) : json_null());
    }

    for (size_t i = 0; i < count; i++) {
        if (!json_is_null(json_array_get(names, i))) {
            continue;
        }
        char *name = memory_copy_string(sheet_column_at(sheet, i)->heading);
        while (is_taken(names, name)) {
            char *longer = memory_format("meta.%s", name);
            free(name);
            name = longer;
        }
        json_array_set_new(names, i, json_string(name));
        free(name);
    }
    return names;
}

static void append_selection(struct buffer *sql, const struct parquet *parquet,
                             const struct sheet *sheet)
{
    json_t *names = choose_names(sheet);
    for (size_t i = 0; i < sheet_column_count(sheet); i++) {
        const char *label = parquet->columns[sheet_column_at(sheet, i)->number].label;
        buffer_append_format(sql, "%scells.%s AS ", i == 0 ? "SELECT " : ", ", label);
        duckdb_append_name(sql, json_string_value(json_array_get(names, i)));
    }
    json_decref(names);
}

/* A JSON object of each column's type. */
static void append_structure(struct buffer *sql, const struct parquet *parquet,
                             const struct sheet *sheet)
{
    struct buffer structure = {0};
    buffer_append_byte(&structure, '{');
    for (size_t i = 0; i < sheet_column_count(sheet); i++) {
        const struct typed_column *typed = &parquet->columns[sheet_column_at(sheet, i)->number];
        struct buffer found = {0};
        column_type_append_name(&found, &typed->found);
        const char *type = typed->declared ? typed->declared : found.data;

        fields_put_key(&structure, typed->label);
        json_append_string(&structure, type, strlen(type));
        buffer_free(&found);
    }
    buffer_append_byte(&structure, '}');

    duckdb_append_string(sql, structure.data);
    buffer_free(&structure);
}

/* read_json would keep all that it reads from a pipe, so the lines are read as a table of one
 * column. No JSON holds its delimiter. */
static char *make_statement(struct parquet *parquet, const struct sheet *sheet)
{
    size_t row_bytes = 0;
    for (size_t i = 0; i < sheet_column_count(sheet); i++) {
        row_bytes += typed_column_of(parquet, sheet_column_at(sheet, i))->longest_bytes;
    }
    size_t memory_bytes = LEAST_MEMORY_BYTES + row_bytes * BATCH_ROWS * BATCH_COPIES;

    /* Quoting makes a value at most three times as long. */
    size_t line_bytes = size_min(LEAST_LINE_BYTES + 3 * row_bytes, MOST_LINE_BYTES);

    struct buffer sql = {0};
    buffer_append_format(&sql, "SET memory_limit = '%zu bytes'; COPY (", memory_bytes);
    append_selection(&sql, parquet, sheet);
    buffer_append_string(&sql, " FROM (SELECT from_json_strict(line, ");
    append_structure(&sql, parquet, sheet);
    buffer_append_format(&sql,
                         ") AS cells FROM read_csv(" DUCKDB_INPUT ", auto_detect = false, "
                         "header = false, delim = chr(1), quote = '', escape = '', "
                         "columns = {line: 'VARCHAR'}, max_line_size = %zu, buffer_size = %zu)))",
                         line_bytes, line_bytes);
    buffer_append_string(&sql, " TO " DUCKDB_OUTPUT " (FORMAT parquet, COMPRESSION zstd, "
                               "ROW_GROUP_SIZE_BYTES '32MB', USE_TMP_FILE false)");
    return buffer_take(&sql);
}

/* Rows */

/* DuckDB reads a number with a point as a double, but keeps all the digits of a string. */
static void append_with_numbers_quoted(struct buffer *out, struct json_span value)
{
    for (const char *cursor = value.text; cursor < value.text + value.size;) {
        struct json_span token = json_next_token(&cursor);
        if (strchr("-0123456789", token.text[0])) {
            json_append_string(out, token.text, token.size);
        } else {
            buffer_append(out, token.text, token.size);
        }
    }
}

static void append_row(struct buffer *out, const struct parquet *parquet, const struct sheet *sheet)
{
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < sheet_column_count(sheet); i++) {
        const struct sheet_column *column = sheet_column_at(sheet, i);
        const struct typed_column *typed = &parquet->columns[column->number];
        fields_put_key(out, typed->label);
        if (column->value.size == 0) {
            buffer_append_string(out, "null");
        } else if (!typed->declared) {
            column_type_append_value(out, &typed->found, column->value);
        } else if (strstr(typed->declared, "DECIMAL(")) {
            append_with_numbers_quoted(out, column->value);
        } else {
            buffer_append(out, column->value.text, column->value.size);
        }
    }
    buffer_append_string(out, "}\n");
}

/* It stops early if DuckDB has, which duckdb_finish explains. */
static bool send_rows(const struct parquet *parquet, struct sheet *sheet, FILE *stream,
                      struct error *error)
{
    bool ok = true;
    bool has_row = false;
    struct buffer line = {0};
    while (!ferror(stream) && (ok = sheet_next(sheet, &has_row, error)) && has_row) {
        buffer_truncate(&line, 0);
        append_row(&line, parquet, sheet);
        fwrite(line.data, 1, line.size, stream);
    }
    buffer_free(&line);
    return ok;
}

static bool write_sheet(struct parquet *parquet, struct sheet *sheet, FILE *out,
                        struct error *error)
{
    char *sql = make_statement(parquet, sheet);
    struct duckdb *process = duckdb_start_writing(sql, fileno(out), error);
    free(sql);

    if (!process || !send_rows(parquet, sheet, duckdb_stream(process), error)) {
        duckdb_abort(process);
        return false;
    }
    if (!duckdb_finish(process, error)) {
        error->code = ERROR_SYSTEM;
        return error_prefix(error, "writing the results");
    }
    return true;
}

static bool write_job(struct exporter *exporter, struct error *error)
{
    struct parquet parquet = {
        .declared_types = declare_types(reader_header(exporter->reader)),
        .members_left = MAX_STRUCT_MEMBERS,
    };
    struct sheet_options options = {.keeps_objects = true, .observe = observe, .context = &parquet};
    struct sheet *sheet = sheet_open(exporter, options, error);
    bool ok = sheet && write_sheet(&parquet, sheet, exporter->out, error);

    sheet_close(sheet);
    for (size_t i = 0; i < parquet.column_count; i++) {
        column_type_free(&parquet.columns[i].found);
    }
    free(parquet.columns);
    json_decref(parquet.declared_types);
    return ok;
}

const struct export_format export_parquet = {
    .name = "parquet",
    .extensions = {".parquet"},
    .options = EXPORT_PROVENANCE | EXPORT_FIELDS | EXPORT_FAILED | EXPORT_CUT,
    .write_job = write_job,
};
