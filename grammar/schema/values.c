#include "grammar/schema/values.h"

#include "grammar/schema/numbers.h"

enum {
    BYTES_PER_STEP = 64
};

static bool are_equal(struct schema_translation *translation, json_t *left, json_t *right)
{
    if (!schema_spend(translation, 1 + json_string_length(left) / BYTES_PER_STEP) ||
        right == NULL) {
        return false;
    }
    if (json_is_number(left) && json_is_number(right)) {
        return schema_number_value(left) == schema_number_value(right);
    }
    if (!json_is_array(left) && !json_is_object(left)) {
        return json_equal(left, right);
    }

    bool equal = json_typeof(left) == json_typeof(right) &&
                 json_array_size(left) == json_array_size(right) &&
                 json_object_size(left) == json_object_size(right);
    for (size_t i = 0; equal && i < json_array_size(left); i++) {
        equal = are_equal(translation, json_array_get(left, i), json_array_get(right, i));
    }
    for (void *at = json_object_iter(left); equal && at != NULL;
         at = json_object_iter_next(left, at)) {
        equal = are_equal(translation, json_object_iter_value(at),
                          json_object_get(right, json_object_iter_key(at)));
    }
    return equal;
}

bool schema_values_hold(struct schema_translation *translation, const json_t *values, json_t *value)
{
    for (size_t i = 0; i < json_array_size(values) && !translation->has_failed; i++) {
        if (are_equal(translation, value, json_array_get(values, i))) {
            return true;
        }
    }
    return false;
}

/* Whether every enum and const has the value, which came from `source`. */
static bool all_list(struct schema_translation *translation, const struct schema_set *set,
                     const json_t *source, json_t *value)
{
    for (size_t i = 0; i < set->count; i++) {
        json_t *only = json_object_get(set->parts[i], "const");
        if (only != NULL && !are_equal(translation, only, value)) {
            return false;
        }

        const json_t *list = json_object_get(set->parts[i], "enum");
        if (list != NULL && list != source && !schema_values_hold(translation, list, value)) {
            return false;
        }
    }
    return true;
}

json_t *schema_values_listed(struct schema_translation *translation, const struct schema_set *set)
{
    json_t *only = json_object_get(schema_set_find(set, "const"), "const");
    const json_t *list = only ? NULL : json_object_get(schema_set_find(set, "enum"), "enum");
    if (only == NULL && list == NULL) {
        return NULL;
    }

    json_t *values = json_array();
    unsigned kinds = schema_set_kinds(set);
    size_t count = only != NULL ? 1 : json_array_size(list);
    for (size_t i = 0; i < count && schema_spend(translation, 1); i++) {
        json_t *value = only != NULL ? only : json_array_get(list, i);
        if ((schema_kind_of(value) & kinds) != 0 && all_list(translation, set, list, value)) {
            json_array_append(values, value);
        }
    }
    return values;
}

bool schema_value_is_ruled_out(struct schema_translation *translation, const struct schema_set *set,
                               json_t *value)
{
    schema_spend(translation, set->count + json_string_length(value) / BYTES_PER_STEP);
    for (size_t i = 0; i < set->count; i++) {
        const json_t *ruled_out = json_object_get(set->parts[i], KEYWORD_NOT_ENUM);
        if (schema_values_hold(translation, ruled_out, value)) {
            return true;
        }
    }
    return false;
}
