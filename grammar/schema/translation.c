#include "grammar/schema/translation.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_STEPS = 2000000,
    RULE_STEPS = 50,
};

bool schema_spend(struct schema_translation *translation, size_t steps)
{
    translation->steps += steps;
    if (translation->has_failed) {
        return false;
    }

    if (translation->steps > MAX_STEPS) {
        error_set(translation->error, ERROR_BAD_SETTING,
                  "the schema is too complex: it takes more than %d steps to compile", MAX_STEPS);
        translation->has_failed = true;
    } else if (!grammar_builder_check(translation->builder, translation->error)) {
        translation->has_failed = true;
    }
    return !translation->has_failed;
}

grammar_node schema_refuse(struct schema_translation *translation, const json_t *schema,
                           const char *keyword, const char *format, ...)
{
    if (translation->has_failed) {
        return GRAMMAR_NOTHING;
    }

    char reason[sizeof translation->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);

    schema_document_refuse(&translation->document, schema, keyword, reason, translation->error);
    translation->has_failed = true;
    return GRAMMAR_NOTHING;
}

/* A keyword of the schema that rejects something on its own, or NULL. */
static const char *first_assertion(json_t *schema)
{
    for (void *at = json_object_iter(schema); at != NULL; at = json_object_iter_next(schema, at)) {
        if (schema_keyword_find(json_object_iter_key(at))->kinds != 0) {
            return json_object_iter_key(at);
        }
    }
    return NULL;
}

void schema_set_add(struct schema_translation *translation, struct schema_set *set, json_t *schema)
{
    if (json_is_false(schema)) {
        set->is_false = true;
    }
    if (!schema_spend(translation, 1 + json_object_size(schema)) || !json_is_object(schema)) {
        return;
    }
    for (size_t i = 0; i < set->count; i++) {
        if (set->parts[i] == schema) {
            return;
        }
    }

    const char *assertion = first_assertion(schema);
    if (assertion != NULL && set->count == SCHEMA_MAX_PARTS) {
        schema_refuse(translation, schema, assertion, "more than %d schemas apply to one value",
                      SCHEMA_MAX_PARTS);
    } else if (assertion != NULL) {
        set->parts[set->count++] = schema;
    }

    if (json_object_get(schema, "$ref") != NULL) {
        schema_set_add(translation, set, schema_document_target(&translation->document, schema));
    }
    const json_t *all = json_object_get(schema, "allOf");
    for (size_t i = 0; i < json_array_size(all); i++) {
        schema_set_add(translation, set, json_array_get(all, i));
    }
}

grammar_node schema_set_rule(struct schema_translation *translation, const struct schema_set *set)
{
    if (set->is_false || !schema_spend(translation, 1 + set->count)) {
        return GRAMMAR_NOTHING;
    }

    struct buffer identity = {0};
    buffer_append_format(&identity, "%p ", (const void *)translation->rule_text);
    for (size_t i = 0; i < set->count; i++) {
        buffer_append_format(&identity, "%p:%d ", (void *)set->parts[i], set->settled[i]);
    }

    const json_t *known = json_object_get(translation->rule_nodes, buffer_string(&identity));
    grammar_node node = (grammar_node)json_integer_value(known);
    if (known == NULL && schema_spend(translation, RULE_STEPS)) {
        node = grammar_rule(translation->builder, "schema");
        json_object_set_new(translation->rule_nodes, buffer_string(&identity), json_integer(node));

        translation->rules = memory_grow(translation->rules, &translation->rule_capacity,
                                         translation->rule_count + 1, sizeof *translation->rules);
        translation->rules[translation->rule_count++] =
            (struct schema_rule){*set, node, translation->rule_text};
    }

    buffer_free(&identity);
    return node;
}

json_t *schema_set_find(const struct schema_set *set, const char *keyword)
{
    for (size_t i = 0; i < set->count; i++) {
        if (json_object_get(set->parts[i], keyword) != NULL) {
            return set->parts[i];
        }
    }
    return NULL;
}

unsigned schema_set_kinds(const struct schema_set *set)
{
    unsigned kinds = set->is_false ? 0 : SCHEMA_ANY;
    for (size_t i = 0; i < set->count; i++) {
        const json_t *type = json_object_get(set->parts[i], "type");
        if (type != NULL) {
            kinds &= schema_kinds_named(type);
        }
    }
    return kinds;
}

struct schema_set schema_set_property(struct schema_translation *translation,
                                      const struct schema_set *set, const char *name)
{
    struct schema_set value = {0};
    for (size_t i = 0; i < set->count; i++) {
        json_t *schema = json_object_get(json_object_get(set->parts[i], "properties"), name);
        if (schema == NULL) {
            schema = json_object_get(set->parts[i], "additionalProperties");
        }
        schema_set_add(translation, &value, schema);
    }
    return value;
}

static void add_name(struct schema_translation *translation, json_t *names, const char *name,
                     bool is_required)
{
    if (schema_spend(translation, 1 + strlen(name) / 16)) {
        json_object_set_new(names, name, json_boolean(is_required));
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
        const json_t *required = json_object_get(set->parts[i], "required");
        for (size_t j = 0; j < json_array_size(required); j++) {
            add_name(translation, names, json_string_value(json_array_get(required, j)), true);
        }
    }
    return names;
}

struct schema_counts schema_set_counts(struct schema_translation *translation,
                                       const struct schema_set *set, const char *least_keyword,
                                       const char *most_keyword)
{
    double least = 0;
    double most = GRAMMAR_UNBOUNDED;
    for (size_t i = 0; i < set->count; i++) {
        least = fmax(least, json_number_value(json_object_get(set->parts[i], least_keyword)));
        if (least > GRAMMAR_MAX_COUNT) {
            schema_refuse(translation, set->parts[i], least_keyword,
                          "the bound is too large; the limit is %d", GRAMMAR_MAX_COUNT);
            return (struct schema_counts){0};
        }

        /* Lowering a vast upper bound keeps within it. */
        const json_t *bound = json_object_get(set->parts[i], most_keyword);
        if (bound != NULL) {
            most = fmin(most, fmin(json_number_value(bound), GRAMMAR_MAX_COUNT));
        }
    }
    return (struct schema_counts){(uint32_t)least, (uint32_t)most};
}
