#include "job/prompts/column_types.h"

#include <string.h>

#include "base/json.h"

/* A writer gives it to a column in which its file has no value. */
static bool is_null_type(const json_t *type)
{
    return strcmp(json_string_value(type), "\"NULL\"") == 0;
}

void column_types_add(struct column_types *types, const json_t *pairs)
{
    types->is_unknown |= !pairs;
    types->by_name = types->by_name ? types->by_name : json_object();

    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const char *name = json_string_value(json_array_get(json_array_get(pairs, i), 0));
        json_t *type = json_array_get(json_array_get(pairs, i), 1);
        const json_t *earlier = json_object_get(types->by_name, name);
        if (!earlier || is_null_type(earlier)) {
            json_object_set(types->by_name, name, type);
        } else if (!is_null_type(type) && !json_equal(earlier, type)) {
            types->is_unknown = true;
        }
    }
}

char *column_types_text(const struct column_types *types)
{
    if (types->is_unknown || !types->by_name) {
        return NULL;
    }

    json_t *pairs = json_array();
    const char *name = NULL;
    json_t *type = NULL;
    json_object_foreach (types->by_name, name, type) {
        json_array_append_new(pairs, json_pack("[sO]", name, type));
    }
    char *text = json_to_text(pairs);
    json_decref(pairs);
    return text;
}

void column_types_free(struct column_types *types)
{
    json_decref(types->by_name);
}
