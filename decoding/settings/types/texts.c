/* The types of settings that hold one string. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "decoding/settings/types/type.h"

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
    .name = "text",
    .parse = json_string,
    .read = read_text,
    .write = write_text,
    .clear = clear_text,
};

bool setting_names_file(const struct setting *setting, const json_t *value)
{
    return setting->type->takes_file && json_is_string(value) && json_string_value(value)[0] == '@';
}

static bool refuse_file(const struct setting *setting, struct error *error)
{
    return error_set(error, ERROR_BAD_SETTING,
                     "%s may name a file only in a flag or a job file; give its text here",
                     setting->name);
}

static bool read_document(const struct setting *setting, const json_t *value, void *field,
                          struct error *error)
{
    if (setting_names_file(setting, value)) {
        return refuse_file(setting, error);
    }
    return read_text(setting, value, field, error);
}

const struct setting_type setting_type_document = {
    .name = "document",
    .parse = json_string,
    .read = read_document,
    .write = write_text,
    .clear = clear_text,
    .takes_file = true,
};

/* A schema is kept as text, because the order of its keys counts and json_equal ignores that. */
static bool keep_schema(const struct setting *setting, const json_t *schema, void *field,
                        struct error *error)
{
    if (!json_is_object(schema) && !json_is_boolean(schema)) {
        return setting_refuse(setting, "a JSON object", schema, error);
    }

    char *text = json_to_text(schema);
    json_t *value = json_string_nocheck(text);
    bool ok = read_text(setting, value, field, error);
    json_decref(value);
    free(text);
    return ok;
}

static bool read_schema(const struct setting *setting, const json_t *value, void *field,
                        struct error *error)
{
    if (!json_is_string(value)) {
        return keep_schema(setting, value, field, error);
    }

    /* Text that is empty, too long or a file's name needs no parsing. */
    size_t size = json_string_length(value);
    if (size == 0 || (double)size > setting->highest || setting_names_file(setting, value)) {
        return read_document(setting, value, field, error);
    }

    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    json_t *schema = json_parse(json_string_value(value), size, flags, error);
    if (schema == NULL) {
        error->code = ERROR_BAD_SETTING;
        return error_prefix(error, "%s", setting->name);
    }

    bool ok = keep_schema(setting, schema, field, error);
    json_decref(schema);
    return ok;
}

const struct setting_type setting_type_schema = {
    .name = "schema",
    .parse = json_string,
    .read = read_schema,
    .write = write_text,
    .clear = clear_text,
    .takes_file = true,
};

static void clear_model(void *field)
{
    char **name = (char **)field;
    free(*name);
    *name = NULL;
}

static bool read_name(const struct setting *setting, const char *expected, const json_t *value,
                      char **field, struct error *error)
{
    const char *name = json_string_value(value);
    if (name == NULL || name[0] == '\0' || strlen(name) != json_string_length(value)) {
        return setting_refuse(setting, expected, value, error);
    }

    free(*field);
    *field = memory_copy_string(name);
    return true;
}

static bool read_model(const struct setting *setting, const json_t *value, void *field,
                       struct error *error)
{
    return read_name(setting, "a model's folder or hub name", value, (char **)field, error);
}

static json_t *write_model(const struct setting *setting, const void *field)
{
    (void)setting;
    const char *name = *(char *const *)field;
    return name == NULL ? json_null() : json_string_nocheck(name);
}

const struct setting_type setting_type_model = {
    .name = "model",
    .parse = json_string,
    .read = read_model,
    .write = write_model,
    .clear = clear_model,
};

static bool read_adapter(const struct setting *setting, const json_t *value, void *field,
                         struct error *error)
{
    char **name = (char **)field;
    if (!read_name(setting, "an adapter's folder or hub name, or none", value, name, error)) {
        return false;
    }

    if (settings_means_no_adapter(*name)) {
        clear_model(field);
    }
    return true;
}

const struct setting_type setting_type_adapter = {
    .name = "adapter",
    .parse = json_string,
    .read = read_adapter,
    .write = write_model,
    .clear = clear_model,
};
