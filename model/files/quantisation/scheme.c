#include "model/files/quantisation/scheme.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/json_check.h"

static bool are_alike(const struct weight_scheme *a, const struct weight_scheme *b)
{
    return a->format == b->format && a->block_rows == b->block_rows &&
           a->block_columns == b->block_columns && a->is_asymmetric == b->is_asymmetric &&
           a->scatters_groups == b->scatters_groups;
}

bool scheme_add(struct weight_schemes *schemes, struct weight_scheme scheme, struct error *error)
{
    for (size_t i = 0; i < schemes->count; i++) {
        if (are_alike(&schemes->items[i], &scheme)) {
            return true;
        }
    }
    if (schemes->count == SCHEME_LIMIT) {
        return error_set(error, ERROR_BAD_INPUT, "more than %d different schemes are not supported",
                         SCHEME_LIMIT);
    }

    schemes->items[schemes->count++] = scheme;
    return true;
}

bool scheme_read_block(const json_t *object, const char *key, struct weight_scheme *scheme,
                       struct error *error)
{
    const json_t *sides = json_object_get(object, key);
    json_int_t rows = json_integer_value(json_array_get(sides, 0));
    json_int_t columns = json_integer_value(json_array_get(sides, 1));
    if (json_array_size(sides) != 2 || rows <= 0 || columns <= 0) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" must be two whole numbers above 0", key);
    }

    scheme->block_rows = (size_t)rows;
    scheme->block_columns = (size_t)columns;
    return true;
}

const char *scheme_text(const json_t *object, const char *key, const char *fallback)
{
    const json_t *value = json_object_get(object, key);
    if (value == NULL || json_is_null(value)) {
        return fallback;
    }
    return json_is_string(value) ? json_string_value(value) : "";
}

bool scheme_refuse(const json_t *object, const char *key, struct error *error)
{
    const json_t *value = json_object_get(object, key);
    if (value == NULL) {
        return error_set(error, ERROR_BAD_INPUT, "\"%s\" is missing", key);
    }
    if (json_is_object(value)) {
        return error_set(error, ERROR_BAD_INPUT, "\"%.100s\" is not supported", key);
    }

    char *text = json_to_text(value);
    error_set(error, ERROR_BAD_INPUT, "\"%.100s\": %.100s is not supported", key, text);
    free(text);
    return false;
}

bool scheme_check_keys(const json_t *object, const char *const *known, struct error *error)
{
    const char *key = json_find_unknown_key(object, known);
    return key == NULL || scheme_refuse(object, key, error);
}
