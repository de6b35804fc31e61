/* The JSONL export, flattened: each field is a column, and so is each member of `meta`, `settings`,
 * `choice_probs`, `error` and `provenance`. A first pass over the results finds the columns, and a
 * second writes them. */
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "base/json.h"
#include "base/json_scan.h"
#include "base/memory.h"
#include "results/export/csv_cell.h"
#include "results/export/export.h"
#include "results/export/jsonl.h"

/* Data past these limits shares one column, as JSON. */
enum {
    MAX_DATA_COLUMNS = 1000,
    MAX_DATA_NAME_BYTES = 1024,
};

/* Rows may each have options of their own. Past this, a row's `choice_probs` is also one cell. */
enum {
    MAX_OPTION_COLUMNS = 1024
};

/* In the order of the file: what the user brought, and then what came of it. */
enum section {
    SECTION_ID,
    SECTION_DATA,
    SECTION_SETTINGS,
    SECTION_RESULT,
    SECTION_COUNT,
};

static const char data_prefix[] = "meta.";
static const char option_prefix[] = "choice_probs.";

struct sheet_column {
    char *key; /* its path in the JSONL, such as "meta.topic" */
    enum section section;
    struct json_span value; /* in the current row; it has no size if there is none */
};

struct sheet {
    struct sheet_column *columns;
    size_t column_count;
    size_t column_capacity;
    size_t data_count;
    size_t option_count;
    json_t *positions; /* of the columns, by key */
    bool is_settled;   /* the header has been written */
    bool is_guarded;

    struct buffer line; /* the current row as JSONL */
    struct buffer surplus_data;
    struct buffer text; /* of one key or cell */
};

/* Finds or adds the column; NULL if there can be none. */
static struct sheet_column *column_for(struct sheet *sheet, const char *key, enum section section)
{
    const json_t *position = json_object_get(sheet->positions, key);
    if (position) {
        return &sheet->columns[json_integer_value(position)];
    }

    bool is_data = section == SECTION_DATA;
    bool is_surplus =
        is_data && (sheet->data_count == MAX_DATA_COLUMNS || strlen(key) > MAX_DATA_NAME_BYTES);
    bool is_option = strncmp(key, option_prefix, strlen(option_prefix)) == 0;
    if (sheet->is_settled || is_surplus ||
        (is_option && sheet->option_count == MAX_OPTION_COLUMNS)) {
        return NULL;
    }

    sheet->data_count += is_data;
    sheet->option_count += is_option;
    json_object_set_new(sheet->positions, key, json_integer((json_int_t)sheet->column_count));
    sheet->columns = memory_grow(sheet->columns, &sheet->column_capacity, sheet->column_count + 1,
                                 sizeof *sheet->columns);
    struct sheet_column *column = &sheet->columns[sheet->column_count++];
    *column = (struct sheet_column){.key = memory_copy_string(key), .section = section};
    return column;
}

static bool put(struct sheet *sheet, const char *key, enum section section, struct json_span value)
{
    struct sheet_column *column = column_for(sheet, key, section);
    if (column) {
        column->value = value;
    }
    return column != NULL;
}

/* Returns whether each member has a column. */
static bool put_members(struct sheet *sheet, const char *parent, enum section section,
                        const char *object)
{
    bool all_fit = true;
    struct json_member member;
    while (json_next_member(&object, &member)) {
        buffer_truncate(&sheet->text, 0);
        buffer_append_string(&sheet->text, parent);
        buffer_append_byte(&sheet->text, '.');
        json_span_append_text(&sheet->text, member.name);

        /* An option may hold NUL, and would then share a column with any that begins alike. */
        bool has_nul = strlen(sheet->text.data) < sheet->text.size;
        bool fits = !has_nul && put(sheet, sheet->text.data, section, member.value);
        all_fit = all_fit && fits;
        if (!fits && section == SECTION_DATA) {
            struct buffer *surplus = &sheet->surplus_data;
            buffer_append_byte(surplus, surplus->size == 0 ? '{' : ',');
            buffer_append(surplus, member.name.text, (size_t)(object - member.name.text));
        }
    }
    return all_fit;
}

static enum section section_of(const char *field)
{
    if (strcmp(field, "id") == 0) {
        return SECTION_ID;
    }
    if (strcmp(field, "meta") == 0) {
        return SECTION_DATA;
    }
    return strcmp(field, "settings") == 0 ? SECTION_SETTINGS : SECTION_RESULT;
}

/* Gives the columns the result's values, which last until the next call. */
static void fill_row(struct sheet *sheet, const Sheaf__JobHeader *header,
                     const Sheaf__Result *result, const char *overrides_json)
{
    buffer_truncate(&sheet->line, 0);
    buffer_truncate(&sheet->surplus_data, 0);
    for (size_t i = 0; i < sheet->column_count; i++) {
        sheet->columns[i].value.size = 0;
    }
    jsonl_append_result(header, result, &sheet->line);

    struct buffer field = {0};
    struct json_member member;
    for (const char *cursor = sheet->line.data; json_next_member(&cursor, &member);) {
        buffer_truncate(&field, 0);
        json_span_append_text(&field, member.name);

        if (member.value.text[0] == '{') {
            enum section section = section_of(field.data);
            if (!put_members(sheet, field.data, section, member.value.text) &&
                section == SECTION_RESULT) {
                put(sheet, field.data, section, member.value);
            }
        } else if (strcmp(field.data, "error") != 0) {
            put(sheet, field.data, section_of(field.data), member.value);
        }
    }
    buffer_free(&field);

    /* What a row set comes back even if it is the default. */
    put_members(sheet, "settings", SECTION_SETTINGS, overrides_json ? overrides_json : "{}");

    struct buffer *surplus = &sheet->surplus_data;
    if (surplus->size > 0) {
        buffer_append_byte(surplus, '}');
        put(sheet, "meta", SECTION_RESULT, (struct json_span){surplus->data, surplus->size});
    }
}

/* Data has its own name unless another column may have that, and then it keeps its prefix. */
static const char *heading_of(const struct sheet *sheet, const struct sheet_column *column)
{
    if (column->section != SECTION_DATA) {
        return column->key;
    }
    const char *name = column->key + strlen(data_prefix);
    bool seems_setting = strncmp(name, "settings.", strlen("settings.")) == 0;
    bool is_taken = name[0] == '\0' || seems_setting || json_object_get(sheet->positions, name);
    return is_taken ? column->key : name;
}

static void write_value(struct sheet *sheet, struct json_span value, struct buffer *out)
{
    if (value.size == 0 || value.text[0] == 'n') {
        return;
    }

    buffer_truncate(&sheet->text, 0);
    if (value.text[0] == '"') {
        json_span_append_text(&sheet->text, value);
    } else {
        json_append_for_output(&sheet->text, value.text, value.size);
    }
    csv_cell_append(out, buffer_string(&sheet->text), sheet->text.size, sheet->is_guarded);
}

static void write_line(struct sheet *sheet, bool is_header, struct buffer *out)
{
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        for (size_t i = 0; i < sheet->column_count; i++) {
            const struct sheet_column *column = &sheet->columns[i];
            if (column->section != section) {
                continue;
            }

            buffer_append_string(out, section == SECTION_ID ? "" : ",");
            if (is_header) {
                const char *heading = heading_of(sheet, column);
                csv_cell_append(out, heading, strlen(heading), sheet->is_guarded);
            } else {
                write_value(sheet, column->value, out);
            }
        }
    }
    buffer_append_string(out, "\r\n");
}

/* A blank result that failed has all the columns that every export should. */
static void add_usual_columns(struct sheet *sheet, const Sheaf__JobHeader *header)
{
    Sheaf__Error failure = SHEAF__ERROR__INIT;
    Sheaf__Result blank = SHEAF__RESULT__INIT;
    blank.error = &failure;
    fill_row(sheet, header, &blank, NULL);
}

static bool pass_over(struct sheet *sheet, struct exporter *exporter, struct error *error)
{
    const Sheaf__Result *result = NULL;
    while (exporter_next(exporter, &result, error)) {
        if (!result) {
            return true;
        }

        /* Without the row's own settings, all of the result's get columns. */
        struct error ignored;
        const char *overrides = reader_require_rows(exporter->reader, &ignored)
                                    ? reader_row(exporter->reader)->settings_json
                                    : result->settings_json;
        fill_row(sheet, reader_header(exporter->reader), result, overrides);
        if (sheet->is_settled) {
            write_line(sheet, false, &exporter->bytes);
        }
    }
    return false;
}

static bool write_job(struct exporter *exporter, struct error *error)
{
    struct sheet sheet = {
        .positions = json_object(),
        .is_guarded = !exporter->options.no_spreadsheet_guard,
    };
    add_usual_columns(&sheet, reader_header(exporter->reader));

    bool ok = pass_over(&sheet, exporter, error);
    if (ok) {
        /* Without the byte order mark, Excel takes the file for a legacy encoding. */
        buffer_append_string(&exporter->bytes, "\uFEFF");
        write_line(&sheet, true, &exporter->bytes);
        sheet.is_settled = true;

        reader_rewind(exporter->reader);
        ok = pass_over(&sheet, exporter, error);
    }

    for (size_t i = 0; i < sheet.column_count; i++) {
        free(sheet.columns[i].key);
    }
    free(sheet.columns);
    json_decref(sheet.positions);
    buffer_free(&sheet.line);
    buffer_free(&sheet.surplus_data);
    buffer_free(&sheet.text);
    return ok;
}

const struct export_format export_csv = {
    .name = "csv",
    .has_provenance = true,
    .has_spreadsheet_guard = true,
    .write_job = write_job,
};
