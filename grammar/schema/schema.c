#include "grammar/schema/schema.h"

#include <stdlib.h>

#include "grammar/schema/arrays.h"
#include "grammar/schema/numbers.h"
#include "grammar/schema/objects.h"
#include "grammar/schema/strings.h"
#include "grammar/schema/unions.h"
#include "grammar/schema/values.h"

enum {
    MAX_SCHEMA_BYTES = 1 << 20,
    TYPE_COUNT = 6,
};

/* An instance of any type that the set allows. */
static grammar_node typed(struct schema_translation *translation, const struct schema_set *set)
{
    struct grammar_builder *builder = translation->builder;
    unsigned kinds = schema_set_kinds(set);
    grammar_node nodes[TYPE_COUNT];
    size_t count = 0;

    if (kinds & SCHEMA_NULL) {
        nodes[count++] = grammar_string(builder, "null");
    }
    if (kinds & SCHEMA_BOOLEAN) {
        nodes[count++] =
            CHOICE(builder, grammar_string(builder, "true"), grammar_string(builder, "false"));
    }
    if (kinds & SCHEMA_NUMBER) {
        nodes[count++] = schema_number(translation, set, (kinds & SCHEMA_FRACTION) == 0);
    }
    if (kinds & SCHEMA_STRING) {
        nodes[count++] = schema_string(translation, set);
    }
    if (kinds & SCHEMA_ARRAY) {
        nodes[count++] = schema_array(translation, set);
    }
    if (kinds & SCHEMA_OBJECT) {
        nodes[count++] = schema_object(translation, set);
    }
    return grammar_choice(builder, nodes, count);
}

static grammar_node rule_body(struct schema_translation *translation, const struct schema_set *set)
{
    grammar_node body = GRAMMAR_NOTHING;
    if (schema_union(translation, set, &body)) {
        return body;
    }

    json_t *values = schema_values_listed(translation, set);
    body = values != NULL ? schema_values(translation, set, values) : typed(translation, set);
    json_decref(values);
    return body;
}

static struct grammar *translate(struct schema_translation *translation)
{
    struct schema_set whole = {0};
    schema_set_add(translation, &whole, translation->document.root);
    grammar_node value = schema_set_rule(translation, &whole);

    /* Building a body adds rules, and may move them. */
    for (size_t i = 0; i < translation->rule_count && schema_spend(translation, 1); i++) {
        struct schema_rule rule = translation->rules[i];
        grammar_define(translation->builder, rule.node, rule_body(translation, &rule.set));
    }
    if (translation->has_failed) {
        return NULL;
    }

    grammar_node root = SEQUENCE(translation->builder, translation->text.gap, value);
    return grammar_compile(translation->builder, root, translation->error);
}

struct grammar *schema_compile(const char *text, size_t size, struct error *error)
{
    if (size > MAX_SCHEMA_BYTES) {
        error_set(error, ERROR_BAD_SETTING, "the schema is longer than %d bytes", MAX_SCHEMA_BYTES);
        return NULL;
    }

    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    json_t *root = json_parse(text, size, flags, error);
    if (root == NULL) {
        error->code = ERROR_BAD_SETTING;
        return NULL;
    }

    struct schema_translation translation = {
        .builder = grammar_builder_create(),
        .rule_nodes = json_object(),
        .additions = json_array(),
        .error = error,
    };
    translation.text = schema_text_create(translation.builder);

    struct grammar *grammar = NULL;
    if (schema_document_open(&translation.document, root, error)) {
        grammar = translate(&translation);
    }

    schema_document_close(&translation.document);
    json_decref(translation.additions);
    json_decref(translation.rule_nodes);
    free(translation.rules);
    grammar_builder_free(translation.builder);
    return grammar;
}
