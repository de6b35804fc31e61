#include "grammar/schema/instances.h"

#include <stdlib.h>

#include "grammar/schema/arrays.h"
#include "grammar/schema/branches.h"
#include "grammar/schema/canonical.h"
#include "grammar/schema/fit.h"
#include "grammar/schema/numbers.h"
#include "grammar/schema/objects.h"
#include "grammar/schema/strings.h"
#include "grammar/schema/values.h"

/* An array or an object cannot be kept from equalling one that is ruled out. */
static unsigned kinds_given_up(struct schema_translation *translation, const struct schema_set *set)
{
    unsigned kinds = 0;
    for (size_t i = 0; i < set->count; i++) {
        const json_t *values = json_object_get(set->parts[i], KEYWORD_NOT_ENUM);
        for (size_t j = 0; j < json_array_size(values) && schema_spend(translation, 1); j++) {
            unsigned kind = schema_kind_of(json_array_get(values, j));
            if (kind == SCHEMA_ARRAY || kind == SCHEMA_OBJECT) {
                kinds |= kind;
                schema_narrow(translation, set->parts[i], "not");
            }
        }
    }
    return kinds;
}

/* A new array of the values that the set may have, as far as they can be listed, and in
 * `other_kinds` the kinds of its other instances. Some of the values may not fit. */
static json_t *listed_values(struct schema_translation *translation, const struct schema_set *set,
                             unsigned *other_kinds)
{
    *other_kinds = 0;
    json_t *values = schema_values_listed(translation, set);
    if (values != NULL) {
        return values;
    }

    unsigned kinds = schema_set_kinds(set);
    values = json_array();
    if (kinds & SCHEMA_NULL) {
        json_array_append(values, json_null());
    }
    if (kinds & SCHEMA_BOOLEAN) {
        json_array_append(values, json_true());
        json_array_append(values, json_false());
    }
    *other_kinds = kinds & ~(SCHEMA_NULL | SCHEMA_BOOLEAN | kinds_given_up(translation, set));
    return values;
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

/* GRAMMAR_NOTHING unless the set's other keywords allow the value. */
static grammar_node value_node(struct schema_translation *translation, const struct schema_set *set,
                               json_t *value)
{
    if (!schema_value_fits(translation, set, value)) {
        return GRAMMAR_NOTHING;
    }
    bool is_canonical = translation->text.is_canonical;
    if (is_canonical && json_is_number(value)) {
        return schema_canonical_number(translation, value);
    }
    bool has_members = json_is_array(value) || json_is_object(value);
    if (!has_members || !(is_canonical || has_keyword_about(set, schema_kind_of(value)))) {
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

static void add_plain_instances(struct schema_translation *translation,
                                const struct schema_set *set, struct schema_nodes *out)
{
    unsigned kinds = 0;
    json_t *values = listed_values(translation, set, &kinds);
    for (size_t i = 0; i < json_array_size(values) && !translation->has_failed; i++) {
        schema_nodes_add(out, value_node(translation, set, json_array_get(values, i)));
    }
    json_decref(values);

    if (kinds & SCHEMA_NUMBER) {
        schema_nodes_add(out, schema_number(translation, set, kinds & SCHEMA_NUMBER));
    }
    if (kinds & SCHEMA_STRING) {
        schema_nodes_add(out, schema_string(translation, set));
    }
    if (kinds & SCHEMA_ARRAY) {
        schema_nodes_add(out, schema_array(translation, set));
    }
    if (kinds & SCHEMA_OBJECT) {
        schema_nodes_add(out, schema_object(translation, set));
    }
}

grammar_node schema_instance(struct schema_translation *translation, const struct schema_set *set)
{
    struct schema_nodes choices = {0};
    struct schema_sets branches = {0};
    if (!schema_branches(translation, set, &branches)) {
        add_plain_instances(translation, set, &choices);
    }
    for (size_t i = 0; i < branches.count; i++) {
        schema_nodes_add(&choices, schema_set_rule(translation, &branches.sets[i]));
    }

    grammar_node node = grammar_choice(translation->builder, choices.nodes, choices.count);
    free(branches.sets);
    free(choices.nodes);
    return node;
}
