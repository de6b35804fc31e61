#include "text/tokenizer/field.h"

#include "base/utf8.h"

bool field_flag(const json_t *object, const char *key, bool *out, struct error *error)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_boolean(value)) {
        *out = json_is_true(value);
    } else if (value != NULL && !json_is_null(value)) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" must be true or false", key);
    }
    return true;
}

bool field_text(const json_t *object, const char *key, struct piece *out, struct error *error)
{
    const json_t *value = json_object_get(object, key);
    if (json_is_string(value)) {
        *out = field_piece(value);
    } else if (value != NULL && !json_is_null(value)) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" must be a string", key);
    }
    return true;
}

bool field_character(const json_t *object, const char *key, struct piece *out, struct error *error)
{
    *out = field_piece(json_object_get(object, key));
    size_t end = 0;
    if (out->size > 0) {
        utf8_next(out->bytes, &end);
    }
    if (end == 0 || end != out->size) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" must be one character", key);
    }
    return true;
}

json_t *field_list(const json_t *object, const char *key, struct error *error)
{
    json_t *value = json_object_get(object, key);
    if (!json_is_array(value)) {
        error_set(error, ERROR_BAD_INPUT, "\"%s\" must be a list", key);
        return NULL;
    }
    return value;
}

const char *field_type(const json_t *component, struct error *error)
{
    const char *type = json_string_value(json_object_get(component, "type"));
    if (type == NULL) {
        error_set(error, ERROR_BAD_INPUT, "expected an object with a \"type\"");
    }
    return type;
}

struct piece field_piece(const json_t *string)
{
    return (struct piece){json_string_value(string), json_string_length(string)};
}
