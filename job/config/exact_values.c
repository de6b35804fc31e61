#include "job/config/exact_values.h"

#include <string.h>

#include "base/json.h"
#include "job/config/constraint_input.h"
#include "job/points/sweep_value.h"
#include "job/prompts/template.h"

enum {
    FILE_LIMIT_BYTES = 32 << 20
};

json_t *exact_values_read(const char *path, job_key_check *check, struct error *error)
{
    size_t flags = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
    json_t *values = json_read_file(path, FILE_LIMIT_BYTES, flags, error);

    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe (values, next, key, value) {
        if (check && !check(key, error)) {
            json_decref(values);
            return NULL;
        }
        if (json_is_null(value)) {
            json_object_del(values, key);
        }
    }
    return values;
}

static bool holds_nul(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (holds_nul(json_array_get(value, i))) {
            return true;
        }
    }
    return json_is_string(value) && strlen(json_string_value(value)) < json_string_length(value);
}

static json_t *resolve_swept(const void *context, const char *key, json_t *value,
                             struct error *error)
{
    (void)context;
    json_t *text = sweep_text_of(value);
    return !text || exact_values_resolve(key, text, error) ? json_incref(value) : NULL;
}

bool exact_values_resolve(const char *key, json_t *value, struct error *error)
{
    /* Settings know the size of their texts, as a row may give them too. */
    if (!setting_find(key) && holds_nul(value)) {
        return error_set(error, ERROR_BAD_INPUT, "%s: the text holds a NUL character", key);
    }

    const char *text = json_string_value(value);
    if (text && strcmp(key, "template") == 0) {
        struct buffer escaped = {0};
        template_escape_backslashes(text, &escaped);
        json_string_set(value, buffer_string(&escaped));
        buffer_free(&escaped);
        return true;
    }

    if (strcmp(key, "sweep") == 0 &&
        !sweep_map_values(value, "template", resolve_swept, NULL, error)) {
        return false;
    }

    /* A file's name would be a valid template, which gave every row the same prompt. */
    if (text && strcmp(key, "chat_template") == 0 && !strchr(text, '{')) {
        return error_set(error, ERROR_BAD_INPUT,
                         "chat_template: expected the Jinja source itself, not a file's name");
    }
    return constraint_input_check(key, value, error);
}
