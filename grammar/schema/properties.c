#include "grammar/schema/properties.h"

#include <string.h>

#include "grammar/schema/patterns.h"

static void add_name(struct schema_translation *translation, json_t *names, const char *name,
                     bool is_required)
{
    if (schema_spend(translation, 1 + strlen(name) / 16) &&
        (is_required || json_object_get(names, name) == NULL)) {
        json_object_set_new(names, name, json_boolean(is_required));
    }
}

static void add_listed(struct schema_translation *translation, json_t *names, const json_t *list,
                       bool are_required)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        add_name(translation, names, json_string_value(json_array_get(list, i)), are_required);
    }
}

json_t *schema_set_names(struct schema_translation *translation, const struct schema_set *set)
{
    json_t *names = json_object();
    for (size_t i = 0; i < set->count; i++) {
        json_t *declared = json_object_get(set->parts[i], "properties");
        for (void *at = json_object_iter(declared); at != NULL;
             at = json_object_iter_next(declared, at)) {
            add_name(translation, names, json_object_iter_key(at), false);
        }
    }

    for (size_t i = 0; i < set->count; i++) {
        add_listed(translation, names, json_object_get(set->parts[i], "required"), true);

        json_t *lists = json_object_get(set->parts[i], "dependentRequired");
        for (void *at = json_object_iter(lists); at != NULL;
             at = json_object_iter_next(lists, at)) {
            add_name(translation, names, json_object_iter_key(at), false);
            add_listed(translation, names, json_object_iter_value(at), false);
        }
    }
    return names;
}

json_t *schema_names_list(json_t *names)
{
    json_t *list = json_array();
    for (void *at = json_object_iter(names); at != NULL; at = json_object_iter_next(names, at)) {
        json_array_append_new(list, json_string(json_object_iter_key(at)));
    }
    return list;
}

bool schema_is_additional(struct schema_translation *translation, const json_t *schema,
                          const char *name)
{
    json_t *patterns = json_object_get(schema, "patternProperties");
    for (void *at = json_object_iter(patterns); at != NULL;
         at = json_object_iter_next(patterns, at)) {
        struct schema_pattern pattern = {json_object_iter_key(at), schema, "patternProperties"};
        if (!language_has(schema_pattern_misses(translation, pattern), name, strlen(name))) {
            return false;
        }
    }
    return json_object_get(json_object_get(schema, "properties"), name) == NULL;
}

/* Where dialects disagree on a match, what is written obeys both readings, and a proof neither. */
static void add_for_name(struct schema_translation *translation, const json_t *schema,
                         const char *name, struct schema_set *value)
{
    json_t *declared = json_object_get(json_object_get(schema, "properties"), name);
    schema_set_add(translation, value, declared);
    bool is_additional = declared == NULL;

    json_t *patterns = json_object_get(schema, "patternProperties");
    for (void *at = json_object_iter(patterns); at != NULL && schema_spend(translation, 1);
         at = json_object_iter_next(patterns, at)) {
        struct schema_pattern pattern = {json_object_iter_key(at), schema, "patternProperties"};
        bool must_match =
            language_has(schema_pattern_matches(translation, pattern), name, strlen(name));
        bool may_match =
            !language_has(schema_pattern_misses(translation, pattern), name, strlen(name));

        if (value->is_for_proof ? must_match : may_match) {
            schema_set_add(translation, value, json_object_iter_value(at));
        }
        if (value->is_for_proof ? may_match : must_match) {
            is_additional = false;
        }
    }

    if (is_additional) {
        schema_set_add(translation, value, json_object_get(schema, "additionalProperties"));
    }
}

struct schema_set schema_set_property(struct schema_translation *translation,
                                      const struct schema_set *set, const char *name)
{
    struct schema_set value = {.is_for_proof = set->is_for_proof};
    for (size_t i = 0; i < set->count; i++) {
        add_for_name(translation, set->parts[i], name, &value);
    }
    return value;
}

bool schema_set_is_open(const struct schema_set *set)
{
    bool declares = false;
    for (size_t i = 0; i < set->count; i++) {
        const json_t *part = set->parts[i];
        if (json_object_get(part, KEYWORD_NEGATION) == NULL) {
            declares |= json_object_get(part, "properties") != NULL ||
                        json_object_size(json_object_get(part, "patternProperties")) > 0;
        }
    }
    return !declares || schema_set_find(set, "additionalProperties") != NULL;
}
