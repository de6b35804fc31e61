#include "job/prompts/row_tool_fields.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "decoding/settings/settings.h"

static const char *const names[] = {"tools", "tool_choice", "parallel_tool_calls"};

bool row_tool_fields_note(struct row_tool_fields *fields, const char *name,
                          const struct buffer *json)
{
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (strcmp(name, names[i]) != 0) {
            continue;
        }
        if (strcmp(json->data, "null") != 0 && strcmp(json->data, "\"\"") != 0) {
            buffer_append(&fields->json[i], json->data, json->size);
        }
        return true;
    }
    return false;
}

static bool add_field(json_t *settings, const char *name, const struct buffer *json,
                      struct error *error)
{
    if (json_object_get(settings, name)) {
        return error_set(error, ERROR_BAD_ROW, "%s is both a field and one of the settings", name);
    }

    json_t *value = json_parse(json->data, json->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, error);
    if (!value) {
        error->code = ERROR_BAD_ROW;
        return error_prefix(error, "%s", name);
    }

    /* A table's cell is text, as a flag is. */
    const char *text = json_string_value(value);
    json_object_set_new(settings, name,
                        text ? setting_find(name)->type->parse(text) : json_incref(value));
    json_decref(value);
    return true;
}

bool row_tool_fields_merge(const struct row_tool_fields *fields, const struct buffer *settings_json,
                           json_t **out, struct error *error)
{
    *out = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (fields->json[i].size == 0) {
            continue;
        }
        if (!*out) {
            *out = json_loads(settings_json->size > 0 ? settings_json->data : "{}", JSON_ALLOW_NUL,
                              NULL);
        }
        if (!add_field(*out, names[i], &fields->json[i], error)) {
            return false;
        }
    }
    return true;
}

void row_tool_fields_free(struct row_tool_fields *fields)
{
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        buffer_free(&fields->json[i]);
    }
}
