/* CSV and TSV. Each cell is a field, named by its column. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "job/prompts/formats/format.h"
#include "job/prompts/formats/joined_rows.h"
#include "job/prompts/formats/table_header.h"

struct table {
    const struct prompt_stream *stream;
    struct record_reader records;
    struct table_header header;
    struct buffer header_source;
    bool has_multiline_cell;
    struct buffer json; /* of one cell */
};

static void close_table(void *state)
{
    struct table *table = state;
    record_reader_free(&table->records);
    table_header_free(&table->header);
    buffer_free(&table->header_source);
    buffer_free(&table->json);
    free(table);
}

/* `delimiters` may separate its cells, likeliest first. */
static void *open_table(struct prompt_stream *stream, const char *delimiters, bool is_raw,
                        struct error *error)
{
    struct table *table = memory_allocate(1, sizeof *table);
    table->stream = stream;
    table->records.lines.file = stream->file;
    table->header.dialect.is_raw = is_raw;
    if (!table_header_find(&table->records, delimiters, stream, &table->header, error)) {
        close_table(table);
        return NULL;
    }

    struct cell source = record_source(&table->records);
    buffer_append(&table->header_source, source.text, source.size);
    stream->header_line = table->header.line;
    if (table->header.follows_title) {
        prompt_stream_warn(stream, "a title", table->header.line,
                           "this is taken as the header, and what is above it is skipped");
    }
    return table;
}

/* Files that were joined with `cat` have a header at the start of each part. */
static bool repeats_header(const struct table *table)
{
    struct cell source = record_source(&table->records);
    return table->header.column_count > 1 && source.size == table->header_source.size &&
           memcmp(source.text, table->header_source.data, source.size) == 0;
}

static bool refuse_joined_rows(struct table *table, struct error *error)
{
    struct record_reader *records = &table->records;
    struct dialect dialect = table->header.dialect;
    if (records->at_end || records->flaw.code != ERROR_NONE ||
        !joined_rows_suspected(&table->has_multiline_cell, record_source(records), dialect,
                               table->header.column_count)) {
        return true;
    }

    char *cause = memory_format("a quote opens here and closes on line %" PRIu64
                                ", which would join lines that look like rows (if they are one "
                                "cell, save the file as JSONL)",
                                records->last_line);
    bool ok = record_refuse_quotes(records, dialect, cause, error);
    free(cause);
    return ok;
}

static bool next_record(struct table *table, struct error *error)
{
    struct record_reader *records = &table->records;
    while (!records->at_end) {
        record_pass(records);
        if (!record_read(records, table->header.dialect, error) ||
            !refuse_joined_rows(table, error)) {
            return false;
        }

        bool is_blank = records->flaw.code == ERROR_NONE && record_filled_count(records) == 0;
        if (!is_blank && !repeats_header(table)) {
            break;
        }
    }
    return true;
}

static bool check_width(const struct table *table, struct error *error)
{
    const struct record_reader *records = &table->records;
    size_t expected = table->header.column_count;
    size_t count = records->cell_count;
    while (count > expected && cell_trim(record_cell(records, count - 1)).size == 0) {
        count--;
    }

    const char *advice = "; a cell that holds the delimiter needs quotes around it";
    return count == expected ||
           error_set(error, ERROR_BAD_ROW, "the row has %zu cell%s, but the header has %zu%s",
                     count, count == 1 ? "" : "s", expected, count > expected ? advice : "");
}

/* Undoes what spreadsheets do to a value: TRUE, padding, and the decimal comma that goes with
 * semicolons or tabs. For the caller to free. */
static char *tidy(struct cell cell, struct dialect dialect)
{
    cell = cell_trim(cell);
    char *text = memory_copy(cell.text, cell.size);
    for (char *at = text; *at; at++) {
        bool is_point = *at == ',' && dialect.delimiter != ',';
        *at = (char)(is_point ? '.' : tolower((unsigned char)*at));
    }
    return text;
}

/* 1.000 and 1,000 are each one in some countries, and a thousand in others. */
static bool may_have_thousands_mark(struct cell cell)
{
    cell = cell_trim(cell);
    size_t digits = strspn(cell.text, "0123456789");
    return digits > 0 && cell.text[0] != '0' && cell.size == digits + strlen(".000") &&
           strchr(".,", cell.text[digits]) && strspn(cell.text + digits + 1, "0123456789") == 3;
}

/* A cell reads as the setting's flag would, or holds a whole list as JSON. */
static bool read_setting(const struct setting *setting, struct cell cell, struct dialect dialect,
                         json_t *settings, struct error *error)
{
    if (setting_is_integer(setting) && may_have_thousands_mark(cell)) {
        return error_set(error, ERROR_BAD_SETTING,
                         "settings: %s: \"%s\" may hold a decimal or a thousands mark; write only "
                         "digits",
                         setting->name, cell.text);
    }

    bool may_be_list = setting_is_list(setting) && cell.text[0] == '[';
    json_t *list = may_be_list ? json_loadb(cell.text, cell.size, JSON_ALLOW_NUL, NULL) : NULL;
    if (list) {
        json_object_set_new(settings, setting->name, list);
        return true;
    }
    if (setting_parse_flag(setting, cell.text, settings, error)) {
        return true;
    }

    struct error ignored;
    char *tidied = tidy(cell, dialect);
    bool ok = setting_parse_flag(setting, tidied, settings, &ignored);
    free(tidied);
    return ok || error_prefix(error, "settings");
}

static void add_cell(struct table *table, const struct column *column, struct cell cell,
                     struct row_draft *draft)
{
    bool is_absent = (column->kind != COLUMN_TEXT && cell_trim(cell).size == 0) ||
                     (cell.size == 0 && field_picker_is_prompt(draft->job.picker, column->name));
    if (is_absent && column->kind == COLUMN_UNNAMED) {
        return;
    }

    bool may_be_json = column->kind == COLUMN_JSON;
    json_t *value = may_be_json ? json_loadb(cell.text, cell.size, JSON_ALLOW_NUL, NULL) : NULL;
    buffer_truncate(&table->json, 0);
    if (value) {
        json_append(&table->json, value);
    } else if (is_absent) {
        buffer_append_string(&table->json, "null");
    } else {
        json_append_string(&table->json, cell.text, cell.size);
    }

    row_draft_add_field(draft, column->name, &table->json);
    json_decref(value);
}

static void add_cells(struct table *table, struct row_draft *draft)
{
    json_t *settings = json_object();
    for (size_t i = 0; i < table->header.column_count; i++) {
        const struct column *column = &table->header.columns[i];
        struct cell cell = record_cell(&table->records, i);

        struct error error;
        if (column->kind != COLUMN_SETTING) {
            add_cell(table, column, cell, draft);
        } else if (strspn(cell.text, " ") < cell.size &&
                   !read_setting(column->setting, cell, table->header.dialect, settings, &error)) {
            row_draft_fail(draft, &error);
        }
    }

    row_draft_set_settings(draft, "settings", settings);
    json_decref(settings);

    /* In format version 1 an empty cell is a prompt, though not beside token ids. */
    if (draft->has_token_ids && draft->prompt.text.size == 0) {
        draft->has_prompt = false;
    }
}

static bool read_row(struct table *table, struct row_draft *draft, struct error *error)
{
    if (table->records.flaw.code != ERROR_NONE) {
        *error = table->records.flaw;
        return false;
    }

    /* A row in another encoding fails, but keeps what can be read of its id and data. */
    struct cell source = record_source(&table->records);
    if (!line_check_encoding(source.text, source.size, error)) {
        row_draft_fail(draft, error);
    }
    if (!check_width(table, error)) {
        return false;
    }
    add_cells(table, draft);
    return true;
}

static bool next_row(void *state, struct row_draft *draft, bool *found, struct error *error)
{
    struct table *table = state;
    const struct record_reader *records = &table->records;
    bool ok = next_record(table, error);
    *found = ok && !records->at_end;
    if (!*found) {
        return ok;
    }

    /* With one column, a cell with line breaks looks just like rows between two stray quotes. */
    if (table->header.column_count == 1 && records->last_line > records->line) {
        prompt_stream_warn(table->stream, "a line break", records->line,
                           "a quote opens here and closes on line %" PRIu64
                           ", so these lines are one row; if "
                           "quotes in this file are just text, give --prompts-format raw-tsv",
                           records->last_line);
    }

    struct error cause;
    row_draft_begin(draft, records->line);
    if (!read_row(table, draft, &cause)) {
        row_draft_fail(draft, &cause);
    }
    return true;
}

static void *open_csv(struct prompt_stream *stream, struct error *error)
{
    return open_table(stream, CSV_DELIMITERS, false, error);
}

static void *open_tsv(struct prompt_stream *stream, struct error *error)
{
    return open_table(stream, "\t,;|", false, error);
}

static void *open_raw_tsv(struct prompt_stream *stream, struct error *error)
{
    return open_table(stream, "\t", true, error);
}

const struct prompt_format prompt_format_csv = {
    .name = "csv", .open = open_csv, .next = next_row, .close = close_table};
const struct prompt_format prompt_format_tsv = {
    .name = "tsv", .open = open_tsv, .next = next_row, .close = close_table};
const struct prompt_format prompt_format_raw_tsv = {.name = "raw-tsv",
                                                    .has_no_extension = true,
                                                    .open = open_raw_tsv,
                                                    .next = next_row,
                                                    .close = close_table};
