#include "job/prompts/formats/parquet_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "job/duckdb.h"
#include "job/prompts/field_path.h"

static const char struct_start[] = "STRUCT(";
static const char list_end[] = "[]";

/* A column, or a part of one. */
struct part {
    const char *sql;
    const char *path; /* as a job would name it, but without steps into lists */
    const char *type; /* as DuckDB spells it, up to `type_end` */
    const char *type_end;
};

/* Paths */

/* Turns choices[0].text and choices.0.text into choices.text. */
static char *copy_without_indices(const char *path)
{
    struct buffer copy = {0};
    for (const char *step = path, *end; *step; step = end) {
        end = step + 1 + strcspn(step + 1, ".[");
        bool is_index = step > path && step + 1 + strspn(step + 1, "-0123456789]") == end;
        if (!is_index) {
            buffer_append(&copy, step, (size_t)(end - step));
        }
    }
    return buffer_take(&copy);
}

static bool overlap(const char *first, const char *second)
{
    return field_path_starts_with(first, second, strlen(second)) ||
           field_path_starts_with(second, first, strlen(first));
}

static bool is_read_as_text(const struct field_picker *picker, const char *path)
{
    bool is_text = field_picker_is_prompt(picker, path);
    for (size_t i = 0; !is_text && field_picker_name(picker, i); i++) {
        char *named = copy_without_indices(field_picker_name(picker, i));
        is_text = overlap(path, named) || overlap(path, field_picker_name(picker, i));
        free(named);
    }
    return is_text;
}

/* Types */

/* The first `mark` outside quotes and brackets, or else `end`. */
static const char *find_outermost(const char *at, const char *end, char mark)
{
    int quote = 0;
    for (int depth = 0; at < end && (quote || depth > 0 || *at != mark); at++) {
        if (quote) {
            quote = *at == quote ? 0 : quote;
        } else if (*at == '"' || *at == '\'') {
            quote = (unsigned char)*at;
        } else {
            depth += (*at == '(') - (*at == ')');
        }
    }
    return at;
}

static char *unquote(const char *start, const char *end)
{
    struct buffer name = {0};
    bool is_quoted = *start == '"';
    for (const char *at = start + is_quoted; at < end - is_quoted; at += *at == '"' ? 2 : 1) {
        buffer_append_byte(&name, *at);
    }
    return buffer_take(&name);
}

/* Each of these returns SQL for the part with its text decoded, or NULL if it has none. */

static char *decode(const struct field_picker *picker, struct part part);

static char *decode_list(const struct field_picker *picker, struct part list)
{
    struct part element = {"element", list.path, list.type, list.type_end - strlen(list_end)};
    char *decoded = decode(picker, element);
    char *sql =
        decoded ? memory_format("list_transform(%s, lambda element: %s)", list.sql, decoded) : NULL;
    free(decoded);
    return sql;
}

static char *decode_member(const struct field_picker *picker, struct part parent, const char *name,
                           const char *type, const char *type_end)
{
    struct buffer sql = {0};
    buffer_append_format(&sql, "struct_extract(%s, ", parent.sql);
    duckdb_append_string(&sql, name);
    buffer_append_byte(&sql, ')');

    char *path = memory_format("%s.%s", parent.path, name);
    char *decoded = decode(picker, (struct part){sql.data, path, type, type_end});
    free(path);
    buffer_free(&sql);
    return decoded;
}

static char *decode_struct(const struct field_picker *picker, struct part parent)
{
    struct buffer updates = {0};
    const char *members_end = parent.type_end - strlen(")");
    for (const char *member = parent.type + strlen(struct_start); member < members_end;) {
        const char *member_end = find_outermost(member, members_end, ',');
        const char *name_end = find_outermost(member, member_end, ' ');
        char *name = unquote(member, name_end);
        char *decoded = decode_member(picker, parent, name, name_end + 1, member_end);
        if (decoded) {
            buffer_append_string(&updates, ", ");
            duckdb_append_name(&updates, name);
            buffer_append_format(&updates, " := %s", decoded);
        }
        free(decoded);
        free(name);
        member = member_end < members_end ? member_end + strlen(", ") : members_end;
    }

    char *sql = NULL;
    if (updates.size > 0) {
        sql = memory_format("CASE WHEN %s IS NOT NULL THEN struct_update(%s%s) END", parent.sql,
                            parent.sql, updates.data);
    }
    buffer_free(&updates);
    return sql;
}

static char *decode(const struct field_picker *picker, struct part part)
{
    if (part.type >= part.type_end) {
        return NULL;
    }

    size_t size = (size_t)(part.type_end - part.type);
    if (size > strlen(list_end) && part.type_end[-1] == ']') {
        return decode_list(picker, part);
    }
    if (strncmp(part.type, struct_start, strlen(struct_start)) == 0) {
        return decode_struct(picker, part);
    }

    bool is_bytes = size == strlen("BLOB") && memcmp(part.type, "BLOB", size) == 0;
    bool is_text = is_bytes && is_read_as_text(picker, part.path);
    return is_text ? memory_format("decode(%s)", part.sql) : NULL;
}

char *parquet_text_selection(const json_t *column_types, const struct field_picker *picker)
{
    struct buffer selection = {0};
    for (size_t i = 0; i < json_array_size(column_types); i++) {
        const json_t *pair = json_array_get(column_types, i);
        const char *name = json_string_value(json_array_get(pair, 0));
        const char *type = json_string_value(json_array_get(pair, 1));

        struct buffer column = {0};
        duckdb_append_name(&column, name);
        char *decoded = decode(picker, (struct part){column.data, name, type, strchr(type, '\0')});
        if (decoded) {
            buffer_append_string(&selection, selection.size > 0 ? ", " : "* REPLACE (");
            buffer_append_format(&selection, "%s AS %s", decoded, column.data);
        }
        free(decoded);
        buffer_free(&column);
    }
    if (selection.size == 0) {
        return NULL;
    }

    buffer_append_byte(&selection, ')');
    return buffer_take(&selection);
}
