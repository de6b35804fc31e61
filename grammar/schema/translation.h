/* The work of turning one schema into a grammar.
 *
 * What gets translated is a set of subschemas that all apply to one instance, which is how $ref,
 * allOf and the keywords beside a union combine. Each set becomes one rule, whose body is built
 * later, so recursive schemas need no recursion here. The first failure is kept; calls after it
 * return nodes that are never used. */
#pragma once

#include <stdint.h>

#include "grammar/schema/document.h"
#include "grammar/schema/keywords.h"
#include "grammar/schema/text.h"

enum {
    SCHEMA_MAX_PARTS = 64
};

/* How much of a part's anyOf, oneOf and not has been replaced by other parts. */
struct schema_progress {
    bool has_any_branch;
    bool has_one_branch;
    uint16_t excluded_count;
};

/* Zeroed, it allows any instance. */
struct schema_set {
    json_t *parts[SCHEMA_MAX_PARTS]; /* objects only */
    struct schema_progress progress[SCHEMA_MAX_PARTS];
    size_t count;
    bool is_false;

    /* What is written for a set may be narrower than what validators accept. With this, the set is
     * for proofs instead, and may be wider. */
    bool is_for_proof;

    uint32_t sibling_count; /* about how many other sets negation made for the same value */
};

/* Both ends count. They saturate at GRAMMAR_UNBOUNDED. */
struct schema_counts {
    uint32_t least;
    uint32_t most;
};

struct schema_rule {
    struct schema_set set;
    grammar_node node;
    const struct schema_text *text;

    size_t value_rule; /* the rule of the whole value, where this is only one way to write it */

    /* In that rule: a keyword for whose sake valid instances were left out, or NULL. */
    const json_t *narrowed_schema;
    const char *narrowed_keyword;
};

struct schema_translation {
    struct schema_document document;
    struct grammar_builder *builder;
    struct schema_text text;               /* of what is being built */
    const struct schema_text *text_source; /* of which that is a copy */
    const struct schema_text *rule_text;   /* of the rules that it asks for */
    struct schema_text canonical_values;   /* these two are zeroed until needed */
    struct schema_text canonical_keys;

    struct schema_rule *rules;
    size_t rule_count;
    size_t rule_capacity;
    size_t current_rule;

    json_t *memory; /* what has been made, by a description of it */
    struct language *languages;

    size_t steps;
    bool has_failed;
    struct error *error;
};

/* Changes the notations of what is built from now on. */
void schema_use_texts(struct schema_translation *translation, const struct schema_text *text,
                      const struct schema_text *rule_text);

/* Counts work, and fails past a limit. False after any failure. */
bool schema_spend(struct schema_translation *translation, size_t steps);

/* Fails, naming a keyword of `schema` and giving the reason. Returns GRAMMAR_NOTHING. */
grammar_node schema_refuse(struct schema_translation *translation, const json_t *schema,
                           const char *keyword, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Records that valid instances are left out because the keyword cannot be enforced on them. If that
 * leaves the value with none, the keyword will be refused. */
void schema_narrow(struct schema_translation *translation, const json_t *schema,
                   const char *keyword);

/* What was remembered under the key; GRAMMAR_NOTHING or NULL if nothing was. Each notation has its
 * own nodes. */
grammar_node schema_recall_node(const struct schema_translation *translation, const char *key);
void schema_remember_node(struct schema_translation *translation, const char *key,
                          grammar_node node);
const struct language *schema_recall_language(const struct schema_translation *translation,
                                              const char *key);
void schema_remember_language(struct schema_translation *translation, const char *key,
                              const struct language *language);

/* As schema_text_key, but equal names share a node. */
grammar_node schema_key(struct schema_translation *translation, const char *name);

/* As schema_text_characters, but equal sets share a node. */
grammar_node schema_characters(struct schema_translation *translation, const struct range_set *set);

/* Adds a subschema, with whatever its $ref and allOf bring. Accepts NULL. */
void schema_set_add(struct schema_translation *translation, struct schema_set *set, json_t *schema);

/* The rule that stands for the set. */
grammar_node schema_set_rule(struct schema_translation *translation, const struct schema_set *set);

/* The first part that has the keyword, or NULL. */
json_t *schema_set_find(const struct schema_set *set, const char *keyword);

/* The kinds of instance that every `type` allows. */
unsigned schema_set_kinds(const struct schema_set *set);

/* The tightest bounds that a pair such as minItems and maxItems gives. */
struct schema_counts schema_set_counts(struct schema_translation *translation,
                                       const struct schema_set *set, const char *least_keyword,
                                       const char *most_keyword);
