#include "grammar/schema/values.h"

#include "grammar/schema/arrays.h"
#include "grammar/schema/multiples.h"
#include "grammar/schema/numbers.h"
#include "grammar/schema/objects.h"
#include "grammar/schema/strings.h"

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

bool schema_value_fits(struct schema_translation *translation, const struct schema_set *set,
                       json_t *value)
{
    schema_spend(translation, set->count + json_string_length(value) / BYTES_PER_STEP);
    for (size_t i = 0; i < set->count; i++) {
        const json_t *ruled_out = json_object_get(set->parts[i], KEYWORD_NOT_ENUM);
        if (schema_values_hold(translation, ruled_out, value)) {
            return false;
        }
    }

    if (json_is_string(value)) {
        return schema_string_fits(translation, set, value);
    }
    if (json_is_array(value)) {
        struct schema_counts counts = schema_set_counts(translation, set, "minItems", "maxItems");
        return counts.least <= json_array_size(value) && json_array_size(value) <= counts.most;
    }
    return !json_is_number(value) || (schema_number_fits(set, schema_number_value(value)) &&
                                      schema_multiple_fits(set, value));
}

static bool has_keyword_about(const struct schema_set *set, unsigned kind)
{
    for (size_t i = 0; i < set->count; i++) {
        json_t *part = set->parts[i];
        for (void *at = json_object_iter(part); at != NULL; at = json_object_iter_next(part, at)) {
            const struct schema_keyword *keyword = schema_keyword_find(json_object_iter_key(at));
            if (keyword != NULL && keyword->kinds == kind) {
                return true;
            }
        }
    }
    return false;
}

/* A schema that only the array or object satisfies, and that says so member by member. */
static json_t *shape_of(struct schema_translation *translation, const json_t *source, json_t *value)
{
    struct schema_document *document = &translation->document;
    json_t *members = json_is_array(value) ? json_array() : json_object();
    json_t *names = json_array();

    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *only = json_pack("{sO}", "const", json_array_get(value, i));
        json_array_append(members, schema_document_derive(document, only, source, "enum"));
    }
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        json_t *only = json_pack("{sO}", "const", json_object_iter_value(at));
        json_object_set(members, json_object_iter_key(at),
                        schema_document_derive(document, only, source, "enum"));
        json_array_append_new(names, json_string(json_object_iter_key(at)));
    }

    json_t *shape = json_is_array(value)
                        ? json_pack("{sosbsI}", "prefixItems", members, "items", false, "minItems",
                                    (json_int_t)json_array_size(value))
                        : json_pack("{sosbsO}", "properties", members, "additionalProperties",
                                    false, "required", names);
    json_decref(names);
    return schema_document_derive(document, shape, source, "enum");
}

grammar_node schema_value(struct schema_translation *translation, const struct schema_set *set,
                          json_t *value)
{
    if (!schema_value_fits(translation, set, value)) {
        return GRAMMAR_NOTHING;
    }
    bool has_members = json_is_array(value) || json_is_object(value);
    if (!has_members || !has_keyword_about(set, schema_kind_of(value))) {
        return schema_text_value(&translation->text, value);
    }

    /* The shape comes first, so that keys keep the value's order. */
    struct schema_set shaped = {0};
    schema_set_add(translation, &shaped, shape_of(translation, set->parts[0], value));
    for (size_t i = 0; i < set->count; i++) {
        schema_set_add(translation, &shaped, set->parts[i]);
    }
    return json_is_array(value) ? schema_array(translation, &shaped)
                                : schema_object(translation, &shaped);
}
