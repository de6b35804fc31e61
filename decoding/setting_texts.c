/* The types of settings that hold one string. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "decoding/setting_type.h"

static void clear_text(void *field)
{
    buffer_free(field);
    *(struct buffer *)field = (struct buffer){0};
}

static bool read_text(const struct setting *setting, const json_t *value, void *field,
                      struct error *error)
{
    size_t size = json_string_length(value);
    if (!json_is_string(value)) {
        return setting_refuse(setting, "a string", value, error);
    }
    if ((double)size > setting->highest) {
        return error_set(error, ERROR_BAD_SETTING, "%s has %zu bytes, and the limit is %.0f",
                         setting->name, size, setting->highest);
    }

    clear_text(field);
    buffer_append(field, json_string_value(value), size);
    return true;
}

static json_t *write_text(const struct setting *setting, const void *field)
{
    (void)setting;
    const struct buffer *text = field;
    return json_stringn_nocheck(buffer_string(text), text->size);
}

const struct setting_type setting_type_text = {
    .parse = json_string,
    .read = read_text,
    .write = write_text,
    .clear = clear_text,
};

static void clear_model(void *field)
{
    char **name = (char **)field;
    free(*name);
    *name = NULL;
}

static bool read_model(const struct setting *setting, const json_t *value, void *field,
                       struct error *error)
{
    const char *name = json_string_value(value);
    if (name == NULL || name[0] == '\0' || strlen(name) != json_string_length(value)) {
        return setting_refuse(setting, "a model's folder or hub name", value, error);
    }

    clear_model(field);
    *(char **)field = memory_copy_string(name);
    return true;
}

static json_t *write_model(const struct setting *setting, const void *field)
{
    (void)setting;
    const char *name = *(char *const *)field;
    return name == NULL ? json_null() : json_string_nocheck(name);
}

const struct setting_type setting_type_model = {
    .parse = json_string,
    .read = read_model,
    .write = write_model,
    .clear = clear_model,
};
