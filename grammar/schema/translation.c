#include "grammar/schema/translation.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

enum {
    MAX_STEPS = 4000000,
    RULE_STEPS = 80,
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

void schema_narrow(struct schema_translation *translation, const json_t *schema,
                   const char *keyword)
{
    struct schema_rule *rules = translation->rules;
    struct schema_rule *value = &rules[rules[translation->current_rule].value_rule];
    if (value->narrowed_schema == NULL) {
        value->narrowed_schema = schema;
        value->narrowed_keyword = keyword;
    }
}

void schema_use_texts(struct schema_translation *translation, const struct schema_text *text,
                      const struct schema_text *rule_text)
{
    translation->text = *text;
    translation->text_source = text;
    translation->rule_text = rule_text;
}

/* To free(). */
static char *key_in_notation(const struct schema_translation *translation, const char *key)
{
    return memory_format("%p %p %s", (const void *)translation->text_source,
                         (const void *)translation->rule_text, key);
}

grammar_node schema_recall_node(const struct schema_translation *translation, const char *key)
{
    char *whole = key_in_notation(translation, key);
    const json_t *node = json_object_get(translation->memory, whole);
    free(whole);
    return (grammar_node)json_integer_value(node);
}

void schema_remember_node(struct schema_translation *translation, const char *key,
                          grammar_node node)
{
    char *whole = key_in_notation(translation, key);
    json_object_set_new_nocheck(translation->memory, whole, json_integer(node));
    free(whole);
}

/* An address is kept as the bytes of a string. */
const struct language *schema_recall_language(const struct schema_translation *translation,
                                              const char *key)
{
    const struct language *language = NULL;
    const char *address = json_string_value(json_object_get(translation->memory, key));
    if (address != NULL) {
        memcpy((void *)&language, address, sizeof(void *));
    }
    return language;
}

void schema_remember_language(struct schema_translation *translation, const char *key,
                              const struct language *language)
{
    json_t *address = json_stringn_nocheck((const char *)&language, sizeof(void *));
    json_object_set_new_nocheck(translation->memory, key, address);
}

grammar_node schema_key(struct schema_translation *translation, const char *name)
{
    char *key = memory_format("key %s", name);
    grammar_node node = schema_recall_node(translation, key);
    if (node == GRAMMAR_NOTHING) {
        node = schema_text_key(&translation->text, name);
        schema_remember_node(translation, key, node);
    }
    free(key);
    return node;
}

grammar_node schema_characters(struct schema_translation *translation, const struct range_set *set)
{
    struct hash hash = hash_bytes(set->ranges, set->count * sizeof *set->ranges);
    char key[64];
    snprintf(key, sizeof key, "characters %" PRIx64 " %" PRIx64, hash.high, hash.low);

    grammar_node node = schema_recall_node(translation, key);
    if (node == GRAMMAR_NOTHING) {
        node = schema_text_characters(&translation->text, set);
        schema_remember_node(translation, key, node);
    }
    return node;
}

/* A keyword of the schema that rejects something on its own, or NULL. */
static const char *first_assertion(json_t *schema)
{
    for (void *at = json_object_iter(schema); at != NULL; at = json_object_iter_next(schema, at)) {
        const char *name = json_object_iter_key(at);
        if (strcmp(name, "$ref") != 0 && strcmp(name, "allOf") != 0) {
            return name;
        }
    }
    return NULL;
}

void schema_set_add(struct schema_translation *translation, struct schema_set *set, json_t *schema)
{
    if (set->is_for_proof) {
        schema = schema_document_validated(&translation->document, schema);
    }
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

/* A description that only equal sets share, to free(). */
static char *identity_of(const struct schema_set *set)
{
    struct buffer identity = {0};
    buffer_append_format(&identity, "set %d", set->is_false);
    for (size_t i = 0; i < set->count; i++) {
        struct schema_progress progress = set->progress[i];
        buffer_append_format(&identity, " %p:%d%d%d", (void *)set->parts[i],
                             progress.has_any_branch, progress.has_one_branch,
                             progress.excluded_count);
    }
    return buffer_take(&identity);
}

/* Whether it is only one of the ways to write a value. */
static bool is_alternative(const struct schema_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        struct schema_progress progress = set->progress[i];
        if (progress.has_any_branch || progress.has_one_branch || progress.excluded_count > 0) {
            return true;
        }
    }
    return schema_set_find(set, KEYWORD_NEGATION) != NULL;
}

static grammar_node add_rule(struct schema_translation *translation, const struct schema_set *set)
{
    if (!schema_spend(translation, RULE_STEPS)) {
        return GRAMMAR_NOTHING;
    }

    struct schema_rule rule = {.set = *set};
    rule.node = grammar_rule(translation->builder, "schema");
    rule.text = translation->rule_text;
    rule.value_rule = is_alternative(set) ? translation->rules[translation->current_rule].value_rule
                                          : translation->rule_count;
    translation->rules = memory_grow(translation->rules, &translation->rule_capacity,
                                     translation->rule_count + 1, sizeof rule);
    translation->rules[translation->rule_count++] = rule;
    return rule.node;
}

grammar_node schema_set_rule(struct schema_translation *translation, const struct schema_set *set)
{
    if (set->is_false || !schema_spend(translation, 1 + set->count)) {
        return GRAMMAR_NOTHING;
    }

    char *identity = identity_of(set);
    grammar_node node = schema_recall_node(translation, identity);
    if (node == GRAMMAR_NOTHING) {
        node = add_rule(translation, set);
        schema_remember_node(translation, identity, node);
    }

    free(identity);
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
        const json_t *bits = json_object_get(set->parts[i], KEYWORD_KINDS);
        if (bits != NULL) {
            kinds &= (unsigned)json_integer_value(bits);
        }
    }
    return kinds;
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
