#include "results/export/field_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "base/utf8.h"
#include "results/export/fields.h"

static bool add(struct field_list *list, const char *text, size_t size, struct error *error)
{
    char *name = memory_copy(text, size);
    list->fields =
        memory_grow(list->fields, &list->capacity, list->count + 1, sizeof *list->fields);
    list->fields[list->count++] =
        (struct listed_field){.name = name, .path = memory_format("meta.%s", name)};

    if (size == 0 || !utf8_is_valid(name, size)) {
        return error_set(error, ERROR_BAD_INPUT,
                         "--fields takes names with commas between them, such as id,text");
    }
    for (size_t i = 0; i + 1 < list->count; i++) {
        if (strcmp(list->fields[i].name, name) == 0) {
            return error_set(error, ERROR_BAD_INPUT, "--fields names \"%s\" twice", name);
        }
    }
    return true;
}

bool field_list_parse(struct field_list *list, const char *names, struct error *error)
{
    do {
        names += strspn(names, " ");
        size_t size = strcspn(names, ",");
        if (!add(list, names, size, error)) {
            return false;
        }
        names += size;
    } while (*names++ == ',');
    return true;
}

void field_list_free(struct field_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->fields[i].name);
        free(list->fields[i].path);
    }
    free(list->fields);
    *list = (struct field_list){0};
}

/* A name may itself hold dots, so each member that the path begins with is tried. */
struct json_span field_list_find(const char *result_json, const char *path)
{
    struct json_span found = {0};
    struct buffer name = {0};
    struct json_member member;
    while (found.size == 0 && json_next_member(&result_json, &member)) {
        buffer_truncate(&name, 0);
        json_span_append_text(&name, member.name);
        if (name.size > strlen(path) || memcmp(buffer_string(&name), path, name.size) != 0) {
            continue;
        }

        const char *rest = path + name.size;
        if (*rest == '\0') {
            found = member.value;
        } else if (*rest == '.' && member.value.text[0] == '{') {
            found = field_list_find(member.value.text, rest + 1);
        }
    }
    buffer_free(&name);
    return found;
}

bool field_list_locate(struct field_list *list, const char *result_json)
{
    bool is_final = true;
    for (size_t i = 0; i < list->count; i++) {
        struct listed_field *field = &list->fields[i];
        if (field->place != FIELD_IN_RESULT && field_list_find(result_json, field->name).size > 0) {
            field->place = FIELD_IN_RESULT;
            free(field->path);
            field->path = memory_copy_string(field->name);
        }
        if (field->place == FIELD_UNSEEN && field_list_find(result_json, field->path).size > 0) {
            field->place = FIELD_IN_META;
        }
        is_final = is_final && field->place == FIELD_IN_RESULT;
    }
    return is_final;
}

/* Appends each name with a NUL after it. */
static void append_names(struct buffer *out, const char *object)
{
    struct json_member member;
    while (json_next_member(&object, &member)) {
        json_span_append_text(out, member.name);
        buffer_append_byte(out, '\0');
    }
}

static bool fail_unknown(const char *name, const char *result_json, struct error *error)
{
    struct buffer names = {0};
    append_names(&names, result_json);
    struct json_span meta = field_list_find(result_json, "meta");
    append_names(&names, meta.size > 0 ? meta.text : "{}");

    struct suggestion suggestion = suggest_start(name);
    for (size_t at = 0; at < names.size; at += strlen(names.data + at) + 1) {
        suggest_offer(&suggestion, names.data + at);
    }
    suggest_fail(&suggestion, "field", ERROR_BAD_INPUT, error);
    buffer_free(&names);
    return error_prefix(error, "--fields");
}

bool field_list_check(const struct field_list *list, const char *result_json, struct error *error)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->fields[i].place == FIELD_UNSEEN) {
            return fail_unknown(list->fields[i].name, result_json, error);
        }
    }
    return true;
}

void field_list_append(const struct field_list *list, const char *result_json, struct buffer *out)
{
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < list->count; i++) {
        const struct listed_field *field = &list->fields[i];
        fields_separate(out);
        json_append_string(out, field->name, strlen(field->name));
        buffer_append_byte(out, ':');

        struct json_span value = field_list_find(result_json, field->path);
        if (value.size > 0) {
            buffer_append(out, value.text, value.size);
        } else {
            buffer_append_string(out, "null");
        }
    }
    buffer_append_byte(out, '}');
}
