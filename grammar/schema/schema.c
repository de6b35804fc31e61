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
        nodes[count++] = translation->text.null_word;
    }
    if (kinds & SCHEMA_BOOLEAN) {
        nodes[count++] = CHOICE(builder, translation->text.true_word, translation->text.false_word);
    }
    if (kinds & SCHEMA_NUMBER) {
        nodes[count++] = schema_number(translation, set, (kinds & SCHEMA_FRACTION) == 0);
    }
    if (kinds & SCHEMA_STRING) {
        nodes[count++] = schema_string(translation, set);
    }

    const struct schema_text *own = translation->rule_text;
    translation->rule_text = schema_text_of_members(own);
    if (kinds & SCHEMA_ARRAY) {
        nodes[count++] = schema_array(translation, set);
    }
    if (kinds & SCHEMA_OBJECT) {
        translation->text = *schema_text_of_keys(own);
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

static grammar_node translate(struct schema_translation *translation, bool is_object)
{
    struct schema_set whole = {0};
    schema_set_add(translation, &whole, translation->document.root);
    if (is_object) {
        json_t *type = json_pack("{ss}", "type", "object");
        json_array_append_new(translation->additions, type);
        schema_set_add(translation, &whole, type);
    }
    grammar_node value = schema_set_rule(translation, &whole);

    /* Building a body adds rules, and may move them. */
    for (size_t i = 0; i < translation->rule_count && schema_spend(translation, 1); i++) {
        struct schema_rule rule = translation->rules[i];
        translation->text = *rule.text;
        translation->rule_text = rule.text;
        grammar_define(translation->builder, rule.node, rule_body(translation, &rule.set));
    }
    return value;
}

bool schema_build(const struct schema_text *text, json_t *schema, bool is_object, grammar_node *out,
                  struct error *error)
{
    struct schema_translation translation = {
        .builder = text->builder,
        .text = *text,
        .rule_text = text,
        .rule_nodes = json_object(),
        .additions = json_array(),
        .error = error,
    };

    bool ok = schema_document_open(&translation.document, json_incref(schema), error);
    if (ok) {
        *out = translate(&translation, is_object);
    }

    schema_document_close(&translation.document);
    json_decref(translation.additions);
    json_decref(translation.rule_nodes);
    free(translation.rules);
    return ok && !translation.has_failed;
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

    struct grammar_builder *builder = grammar_builder_create();
    struct schema_text json = schema_text_create(builder);

    grammar_node value = GRAMMAR_NOTHING;
    struct grammar *grammar = NULL;
    if (schema_build(&json, root, false, &value, error)) {
        grammar = grammar_compile(builder, SEQUENCE(builder, json.gap, value), error);
    }

    grammar_builder_free(builder);
    json_decref(root);
    return grammar;
}
