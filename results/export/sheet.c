#include "results/export/sheet.h"

#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "base/memory.h"
#include "results/export/result_json.h"

/* Data past these limits shares one column, as JSON. */
enum {
    MAX_DATA_COLUMNS = 1000,
    MAX_DATA_NAME_BYTES = 1024,
};

/* Rows may each have options or a schema of their own. Past this many columns for their members, a
 * row's `choice_probs` or `parsed` is also one cell. */
enum {
    MAX_OUTPUT_COLUMNS = 1024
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

struct entry {
    struct sheet_column column;
    enum section section;
};

struct sheet {
    struct exporter *exporter;
    struct sheet_options options;

    struct entry *entries; /* as they were found */
    size_t count;
    size_t capacity;
    size_t data_count;
    size_t output_count;
    json_t *positions; /* of the entries, by key */
    size_t *order;     /* of the entries in the file; NULL during the first pass */

    struct buffer line; /* the current row as JSON */
    struct buffer surplus_data;
    struct buffer key;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static struct sheet_column *add_column(struct sheet *sheet, const char *key, enum section section)
{
    json_object_set_new(sheet->positions, key, json_integer((json_int_t)sheet->count));
    sheet->entries =
        memory_grow(sheet->entries, &sheet->capacity, sheet->count + 1, sizeof *sheet->entries);
    struct entry *entry = &sheet->entries[sheet->count];
    entry->column = (struct sheet_column){.key = memory_copy_string(key), .number = sheet->count++};
    entry->section = section;
    return &entry->column;
}

/* Finds or adds the column; NULL if there can be none. */
static struct sheet_column *column_for(struct sheet *sheet, const char *key, enum section section)
{
    const json_t *position = json_object_get(sheet->positions, key);
    if (position) {
        return &sheet->entries[json_integer_value(position)].column;
    }

    bool is_data = section == SECTION_DATA;
    bool is_surplus =
        is_data && (sheet->data_count == MAX_DATA_COLUMNS || strlen(key) > MAX_DATA_NAME_BYTES);
    bool is_output = starts_with(key, "choice_probs.") || starts_with(key, "parsed.");
    if (sheet->order || is_surplus || (is_output && sheet->output_count == MAX_OUTPUT_COLUMNS)) {
        return NULL;
    }

    sheet->data_count += is_data;
    sheet->output_count += is_output;
    return add_column(sheet, key, section);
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
        buffer_truncate(&sheet->key, 0);
        buffer_append_string(&sheet->key, parent);
        buffer_append_byte(&sheet->key, '.');
        json_span_append_text(&sheet->key, member.name);

        /* An option may hold NUL, and would then share a column with any that begins alike. */
        bool has_nul = strlen(sheet->key.data) < sheet->key.size;
        bool fits = !has_nul && put(sheet, sheet->key.data, section, member.value);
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

static void put_field(struct sheet *sheet, const char *field, struct json_span value)
{
    enum section section = section_of(field);
    if (section == SECTION_RESULT && sheet->options.keeps_objects) {
        put(sheet, field, section, value);
        return;
    }

    bool is_object = value.text[0] == '{';
    bool is_null_object =
        value.text[0] == 'n' && (strcmp(field, "error") == 0 || strcmp(field, "parsed") == 0);
    bool is_placed = is_object ? put_members(sheet, field, section, value.text) : is_null_object;
    if (!is_placed && (section == SECTION_RESULT || !is_object)) {
        put(sheet, field, section, value);
    }
}

static void fill_all_fields(struct sheet *sheet, const char *overrides_json)
{
    buffer_truncate(&sheet->surplus_data, 0);
    for (size_t i = 0; i < sheet->count; i++) {
        sheet->entries[i].column.value.size = 0;
    }

    struct buffer field = {0};
    struct json_member member;
    for (const char *cursor = sheet->line.data; json_next_member(&cursor, &member);) {
        buffer_truncate(&field, 0);
        json_span_append_text(&field, member.name);
        put_field(sheet, field.data, member.value);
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

static void fill_row(struct sheet *sheet, const Sheaf__Result *result)
{
    buffer_truncate(&sheet->line, 0);
    result_json_append(&sheet->line, result);

    if (sheet->exporter->fields.count > 0) {
        for (size_t i = 0; i < sheet->count; i++) {
            struct sheet_column *column = &sheet->entries[i].column;
            column->value = field_list_find(sheet->line.data, column->key);
        }
        return;
    }

    /* Without the row's own settings, all of the result's get columns. */
    struct error ignored;
    const struct reader *reader = sheet->exporter->reader;
    bool has_rows = reader_require_rows(reader, &ignored);
    fill_all_fields(sheet, has_rows ? reader_row(reader)->settings_json : result->settings_json);
}

static void add_first_columns(struct sheet *sheet)
{
    const struct field_list *list = &sheet->exporter->fields;
    for (size_t i = 0; i < list->count; i++) {
        add_column(sheet, list->fields[i].path, SECTION_RESULT)->heading = list->fields[i].name;
    }
    if (list->count == 0) {
        result_json_append_blank(&sheet->line);
        fill_all_fields(sheet, NULL);
    }
}

static bool make_first_pass(struct sheet *sheet, struct error *error)
{
    for (const Sheaf__Result *result; exporter_next_of_all(sheet->exporter, &result, error);) {
        if (!result) {
            reader_rewind(sheet->exporter->reader);
            return true;
        }

        fill_row(sheet, result);
        for (size_t i = 0; sheet->options.observe && i < sheet->count; i++) {
            const struct sheet_column *column = &sheet->entries[i].column;
            if (column->value.size > 0) {
                sheet->options.observe(sheet->options.context, column);
            }
        }
    }
    return false;
}

/* Data has its own name unless another column may have that, and then it keeps its prefix. */
static const char *heading_of(const struct sheet *sheet, const struct entry *entry)
{
    const char *key = entry->column.key;
    if (entry->section != SECTION_DATA) {
        return entry->column.heading ? entry->column.heading : key;
    }

    const char *name = key + strlen(data_prefix);
    bool is_taken = name[0] == '\0' || starts_with(name, "settings.") ||
                    json_object_get(sheet->positions, name);
    return is_taken ? key : name;
}

static void settle_columns(struct sheet *sheet)
{
    sheet->order = memory_allocate(sheet->count, sizeof *sheet->order);
    size_t placed = 0;
    for (enum section section = 0; section < SECTION_COUNT; section++) {
        for (size_t i = 0; i < sheet->count; i++) {
            struct entry *entry = &sheet->entries[i];
            if (entry->section == section) {
                entry->column.heading = heading_of(sheet, entry);
                sheet->order[placed++] = i;
            }
        }
    }
}

struct sheet *sheet_open(struct exporter *exporter, struct sheet_options options,
                         struct error *error)
{
    struct sheet *sheet = memory_allocate(1, sizeof *sheet);
    sheet->exporter = exporter;
    sheet->options = options;
    sheet->positions = json_object();

    add_first_columns(sheet);
    if (!make_first_pass(sheet, error)) {
        sheet_close(sheet);
        return NULL;
    }
    settle_columns(sheet);
    return sheet;
}

void sheet_close(struct sheet *sheet)
{
    if (!sheet) {
        return;
    }

    for (size_t i = 0; i < sheet->count; i++) {
        free(sheet->entries[i].column.key);
    }
    free(sheet->entries);
    free(sheet->order);
    json_decref(sheet->positions);
    buffer_free(&sheet->line);
    buffer_free(&sheet->surplus_data);
    buffer_free(&sheet->key);
    free(sheet);
}

size_t sheet_column_count(const struct sheet *sheet)
{
    return sheet->count;
}

const struct sheet_column *sheet_column_at(const struct sheet *sheet, size_t index)
{
    return &sheet->entries[sheet->order[index]].column;
}

bool sheet_next(struct sheet *sheet, bool *has_row, struct error *error)
{
    const Sheaf__Result *result = NULL;
    bool ok = exporter_next(sheet->exporter, &result, error);
    *has_row = ok && result != NULL;
    if (*has_row) {
        fill_row(sheet, result);
    }
    return ok;
}
