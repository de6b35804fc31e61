#include "job/prompts/formats/table_header.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "decoding/plugin/plugin.h"
#include "job/prompts/field_path.h"

enum {
    LISTED_COLUMNS = 12,
    LISTED_NAME_BYTES = 40,
};

static const char setting_prefix[] = "settings.";

static const struct column known_columns[] = {
    {.name = "prompt", .kind = COLUMN_TEXT},
    {.name = "reference", .kind = COLUMN_TEXT},
    {.name = "id", .kind = COLUMN_OPTIONAL},
    {.name = "negative_prompt", .kind = COLUMN_OPTIONAL},
    {.name = "continuation", .kind = COLUMN_OPTIONAL},
    {.name = "prompt_token_ids", .kind = COLUMN_JSON},
    {.name = "messages", .kind = COLUMN_JSON},
    {.name = "chat_template_kwargs", .kind = COLUMN_JSON},
    {.name = "settings", .kind = COLUMN_JSON},
};

static int fold(char byte)
{
    return byte == ' ' || byte == '-' ? '_' : tolower((unsigned char)byte);
}

/* "Negative Prompt" spells negative_prompt. */
static bool spells(struct cell cell, const char *name)
{
    cell = cell_trim(cell);
    size_t same = 0;
    while (same < cell.size && name[same] && fold(cell.text[same]) == fold(name[same])) {
        same++;
    }
    return same == cell.size && name[same] == '\0';
}

/* The position of the column that spells the name, exactly if any does; or the count of cells. */
static size_t find_column(const struct record_reader *records, const char *name)
{
    size_t found = records->cell_count;
    for (size_t i = 0; i < records->cell_count; i++) {
        struct cell cell = record_cell(records, i);
        if (strcmp(cell.text, name) == 0) {
            return i;
        }
        if (found == records->cell_count && spells(cell, name)) {
            found = i;
        }
    }
    return found;
}

static bool has_column(const struct record_reader *records, const char *name)
{
    return find_column(records, name) < records->cell_count;
}

/* The longest start of a field's path that names a column, for the caller to free; or NULL. */
static char *column_of_path(const struct record_reader *records, const char *path)
{
    char *name = memory_copy_string(path);
    for (size_t size = strlen(path); size > 0; size--) {
        name[size] = '\0';
        if (field_path_starts_with(path, name, size) && has_column(records, name)) {
            return name;
        }
    }
    free(name);
    return NULL;
}

/* A column that the job needs and the current record lacks, or NULL. */
static const char *missing_column(const struct record_reader *records,
                                  const struct prompt_stream *stream)
{
    const struct field_picker *picker = stream->picker;
    for (size_t i = 0; field_picker_name(picker, i); i++) {
        const char *path = field_picker_name(picker, i);
        char *name = column_of_path(records, path);
        if (!name && !json_object_get(stream->partitions, path)) {
            return path;
        }
        free(name);
    }

    bool has_input = field_picker_makes_prompt(picker) || has_column(records, "prompt") ||
                     has_column(records, "prompt_token_ids") || has_column(records, "messages");
    return has_input ? NULL : "prompt";
}

/* Reads the next record under the first delimiter that makes it a header, or else under the one
 * that gives it the most cells. */
static bool read_candidate(struct record_reader *records, const char *delimiters,
                           const struct prompt_stream *stream, struct dialect *out,
                           struct error *error)
{
    size_t most_cells = 0;
    out->delimiter = delimiters[0];
    out->is_padded = true;

    for (const char *at = delimiters; *at; at++) {
        struct dialect dialect = {.delimiter = *at, .is_padded = true, .is_raw = out->is_raw};
        if (!record_read(records, dialect, error)) {
            return false;
        }
        if (!missing_column(records, stream)) {
            *out = dialect;
            return true;
        }
        if (records->cell_count > most_cells) {
            most_cells = records->cell_count;
            *out = dialect;
        }
    }
    return record_read(records, *out, error);
}

static void describe_missing(const struct record_reader *records, const char *name,
                             struct error *error)
{
    if (records->flaw.code != ERROR_NONE) {
        error_set(error, ERROR_BAD_INPUT, "line %" PRIu64 ": %s", records->line,
                  records->flaw.message);
        return;
    }

    struct suggestion suggestion = suggest_start(name);
    struct buffer advice = {0};
    for (size_t i = 0; i < records->cell_count; i++) {
        suggest_offer(&suggestion, record_cell(records, i).text);
    }

    if (suggestion.nearest) {
        buffer_append_format(&advice, "; did you mean \"%s\"?", suggestion.nearest);
    } else {
        for (size_t i = 0; i < size_min(records->cell_count, LISTED_COLUMNS); i++) {
            buffer_append_format(&advice, "%s\"%.*s\"", i == 0 ? ", only " : ", ",
                                 LISTED_NAME_BYTES, record_cell(records, i).text);
        }
        buffer_append_string(&advice, records->cell_count > LISTED_COLUMNS ? " and more." : ".");
    }
    if (strcmp(name, "prompt") == 0) {
        buffer_append_string(&advice, " Choose one with --prompt-field or --template");
    }

    error_set(error, ERROR_BAD_INPUT, "line %" PRIu64 ": the header has no column \"%s\"%s",
              records->line, name, advice.data);
    buffer_free(&advice);
}

/* Excel's own way to name the delimiter. */
static bool read_sep_line(const struct record_reader *records, char *delimiter)
{
    struct cell line = record_source(records);
    size_t quote = line.size > 0 && line.text[0] == '"';
    size_t size = strlen("sep=");
    if (line.size < quote + size + 2 || strncasecmp(line.text + quote, "sep=", size) != 0) {
        return false;
    }
    *delimiter = line.text[quote + size];
    return *delimiter != '\0';
}

/* A title has fewer cells than the header under it. If there is no header, the widest record is the
 * likeliest to have been meant as one. `out->line` stays 0 for an empty file. */
static bool seek_header(struct record_reader *records, const char *delimiters,
                        const struct prompt_stream *stream, struct table_header *out,
                        struct error *error)
{
    char named_delimiter[2] = "";
    size_t widest = 0;

    for (size_t titles = 0; titles <= TABLE_MAX_TITLE_RECORDS; record_pass(records)) {
        if (!read_candidate(records, delimiters, stream, &out->dialect, error)) {
            return false;
        }
        if (records->at_end) {
            return titles == 0;
        }
        if (titles == 0 && read_sep_line(records, named_delimiter)) {
            delimiters = named_delimiter;
            continue;
        }

        size_t width = records->flaw.code == ERROR_NONE ? record_filled_count(records) : 1;
        const char *missing = missing_column(records, stream);
        struct cell source = record_source(records);
        if (widest <= 1 && !line_check_encoding(source.text, source.size, error)) {
            error->code = ERROR_BAD_INPUT;
            return error_prefix(error, "line %" PRIu64, records->line);
        }

        if (!missing) {
            out->line = records->line;
            out->follows_title = titles > 0;
            return width > widest ||
                   error_set(error, ERROR_BAD_INPUT,
                             "line %" PRIu64 " looks like the header, but what is above it does "
                             "not look like a title; make the header the first line",
                             records->line);
        }
        if (width > widest && widest <= 1) {
            describe_missing(records, missing, error);
        }
        widest = size_max(widest, width);
        titles += width > 0;
    }
    return false;
}

static bool name_setting(const struct plugin *plugin, struct column *column, struct error *error)
{
    const char *name = column->name + strlen(setting_prefix);
    struct suggestion suggestion = suggest_start(name);

    for (size_t i = 0; i < plugin_setting_count(plugin); i++) {
        const struct setting *setting = plugin_setting_at(plugin, i);
        if (spells((struct cell){name, strlen(name)}, setting->name)) {
            free(column->name);
            column->name = memory_format("%s%s", setting_prefix, setting->name);
            column->kind = COLUMN_SETTING;
            column->setting = setting;
            return true;
        }
        suggest_offer(&suggestion, setting->name);
    }

    suggest_fail(&suggestion, "setting", ERROR_BAD_INPUT, error);
    return error_prefix(error, "column \"%s\"", column->name);
}

/* How the job spells a column that it names, for the caller to free; or NULL. */
static char *picked_name(const struct record_reader *records, size_t index,
                         const struct field_picker *picker)
{
    char *picked = NULL;
    for (size_t i = 0; field_picker_name(picker, i); i++) {
        char *name = column_of_path(records, field_picker_name(picker, i));
        if (name && find_column(records, name) == index) {
            free(picked);
            picked = name;
        } else {
            free(name);
        }
    }
    return picked;
}

static bool name_column(const struct record_reader *records, size_t index,
                        const struct field_picker *picker, struct column *out, struct error *error)
{
    struct cell cell = cell_trim(record_cell(records, index));
    if (cell.size == 0) {
        out->name = memory_format("column %zu", index + 1);
        out->kind = COLUMN_UNNAMED;
        return true;
    }

    char *picked = picked_name(records, index, picker);
    const char *name = picked;
    for (size_t i = 0; i < ARRAY_LENGTH(known_columns); i++) {
        const struct column *known = &known_columns[i];
        bool matches = name ? strcmp(name, known->name) == 0 : spells(cell, known->name);
        if (matches && !field_picker_keeps_as_data(picker, known->name)) {
            name = known->name;
            out->kind = known->kind;
        }
    }

    out->name = name ? memory_copy_string(name) : memory_copy(cell.text, cell.size);
    free(picked);
    bool is_setting = strncasecmp(out->name, setting_prefix, strlen(setting_prefix)) == 0;
    return !is_setting || name_setting(field_picker_plugin(picker), out, error);
}

static bool check_distinct(const struct table_header *header, struct error *error)
{
    for (size_t i = 0; i < header->column_count; i++) {
        const struct column *column = &header->columns[i];
        for (size_t j = 0; j < header->column_count; j++) {
            const struct column *other = &header->columns[j];
            if (j > i && strcmp(column->name, other->name) == 0) {
                return error_set(error, ERROR_BAD_INPUT,
                                 "columns %zu and %zu are both called \"%s\"; rename one", i + 1,
                                 j + 1, column->name);
            }
            if (column->setting && other->kind == COLUMN_JSON &&
                strcmp(other->name, "settings") == 0) {
                return error_set(error, ERROR_BAD_INPUT,
                                 "there are both a column \"settings\" and \"%s\"; use one kind",
                                 column->name);
            }
        }
    }
    return true;
}

static bool name_columns(const struct record_reader *records, const struct field_picker *picker,
                         struct table_header *out, struct error *error)
{
    size_t count = records->cell_count;
    while (cell_trim(record_cell(records, count - 1)).size == 0) {
        count--;
    }
    if (count > TABLE_MAX_COLUMNS) {
        return error_set(error, ERROR_BAD_INPUT, "the header has %zu columns, and the limit is %d",
                         count, TABLE_MAX_COLUMNS);
    }

    out->columns = memory_allocate(count, sizeof *out->columns);
    out->column_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!name_column(records, i, picker, &out->columns[i], error)) {
            return false;
        }
    }
    return check_distinct(out, error);
}

/* Spaces at the ends of a prompt matter, so they are dropped only from a table that was typed with
 * a space after each delimiter, as its header shows: id, prompt, topic. */
static bool is_typed_with_spaces(const struct record_reader *records, char delimiter)
{
    struct cell line = record_source(records);
    size_t spaced = 0;
    for (size_t i = 0; i + 1 < line.size; i++) {
        spaced += line.text[i] == delimiter && line.text[i + 1] == ' ';
    }
    return line.text[0] != ' ' && spaced > 0 && spaced + 1 >= records->cell_count;
}

bool table_header_find(struct record_reader *records, const char *delimiters,
                       const struct prompt_stream *stream, struct table_header *out,
                       struct error *error)
{
    if (!seek_header(records, delimiters, stream, out, error)) {
        return false;
    }
    if (out->line == 0) {
        return true;
    }

    out->dialect.is_padded = is_typed_with_spaces(records, out->dialect.delimiter);
    return name_columns(records, stream->picker, out, error) ||
           error_prefix(error, "line %" PRIu64, out->line);
}

void table_header_free(struct table_header *header)
{
    for (size_t i = 0; i < header->column_count; i++) {
        free(header->columns[i].name);
    }
    free(header->columns);
}
