#include "grammar/schema/schema.h"

#include <stdlib.h>

#include "grammar/schema/instances.h"
#include "grammar/schema/language.h"
#include "grammar/schema/reader.h"

enum {
    MAX_SCHEMA_BYTES = 1 << 20
};

/* Whether each value that was narrowed, among the first `count` rules, can still be written. */
static bool narrowed_values_remain(struct schema_translation *translation, size_t count)
{
    struct schema_nodes values = {0};
    for (size_t i = 0; i < count; i++) {
        if (translation->rules[i].narrowed_schema != NULL) {
            schema_nodes_add(&values, translation->rules[i].node);
        }
    }

    grammar_node all = grammar_sequence(translation->builder, values.nodes, values.count);
    free(values.nodes);
    return all == GRAMMAR_EMPTY || grammar_has_text(translation->builder, all);
}

/* Refuses a keyword that has left a value with nothing to write. */
static void check_narrowed_values(struct schema_translation *translation)
{
    size_t good = 0;
    size_t bad = translation->rule_count;
    if (narrowed_values_remain(translation, bad) || !schema_spend(translation, 1)) {
        return;
    }

    while (good + 1 < bad) {
        size_t middle = (good + bad) / 2;
        if (narrowed_values_remain(translation, middle)) {
            good = middle;
        } else {
            bad = middle;
        }
    }
    const struct schema_rule *rule = &translation->rules[good];
    schema_refuse(translation, rule->narrowed_schema, rule->narrowed_keyword,
                  "no value was found on which this can be enforced");
}

static grammar_node translate(struct schema_translation *translation, bool is_object)
{
    struct schema_set whole = {0};
    schema_set_add(translation, &whole, translation->document.root);
    if (is_object) {
        json_t *type = json_pack("{ss}", "type", "object");
        schema_set_add(translation, &whole,
                       schema_document_derive(&translation->document, type, NULL, "type"));
    }
    grammar_node value = schema_set_rule(translation, &whole);

    /* Building a body adds rules, and may move them. */
    for (size_t i = 0; i < translation->rule_count && schema_spend(translation, 1); i++) {
        struct schema_rule rule = translation->rules[i];
        translation->current_rule = i;
        schema_use_texts(translation, rule.text, rule.text);
        grammar_node body = schema_instance(translation, &rule.set);
        grammar_define(translation->builder, rule.node, body);
    }
    if (!translation->has_failed) {
        check_narrowed_values(translation);
    }
    return value;
}

struct attempt {
    bool is_ok;
    bool ignores_siblings;
    grammar_node node;
};

static struct attempt try_build(const struct schema_text *text, json_t *schema, bool is_object,
                                bool drops_siblings, struct error *error)
{
    struct schema_translation translation = {
        .builder = text->builder, .memory = json_object(), .error = error};
    schema_use_texts(&translation, text, text);

    struct attempt attempt = {0};
    if (schema_document_open(&translation.document, schema, drops_siblings, error)) {
        attempt.node = translate(&translation, is_object);
        attempt.is_ok = !translation.has_failed;
    }
    attempt.ignores_siblings = translation.document.ignores_siblings;

    schema_document_close(&translation.document);
    language_free_all(translation.languages);
    json_decref(translation.memory);
    free(translation.rules);
    return attempt;
}

bool schema_build(const struct schema_text *text, json_t *schema, bool is_object, grammar_node *out,
                  struct error *error)
{
    /* Old drafts ignore the keywords beside a $ref. Their authors mean them, so they are enforced
     * where that works. */
    struct attempt attempt = try_build(text, schema, is_object, false, error);
    if (attempt.ignores_siblings &&
        !(attempt.is_ok && grammar_has_text(text->builder, attempt.node))) {
        attempt = try_build(text, schema, is_object, true, error);
    }

    *out = attempt.node;
    return attempt.is_ok;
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

json_t *schema_notes(json_t *schema)
{
    struct schema_document document;
    struct error fault;
    schema_document_open(&document, schema, false, &fault);

    json_t *notes = json_incref(document.notes);
    schema_document_close(&document);
    return notes;
}
