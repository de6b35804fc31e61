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
    SCHEMA_MAX_PARTS = 32
};

/* Zeroed, it allows any instance. */
struct schema_set {
    json_t *parts[SCHEMA_MAX_PARTS];   /* objects only */
    uint8_t settled[SCHEMA_MAX_PARTS]; /* a bit for each union whose branch is chosen */
    size_t count;
    bool is_false;
};

struct schema_rule {
    struct schema_set set;
    grammar_node node;
    const struct schema_text *text;
};

struct schema_translation {
    struct schema_document document;
    struct grammar_builder *builder;
    struct schema_text text;             /* of what is being built */
    const struct schema_text *rule_text; /* of the rules that it asks for */

    struct schema_rule *rules;
    size_t rule_count;
    size_t rule_capacity;
    json_t *rule_nodes; /* by a set's identity */
    json_t *additions;  /* subschemas that are not in the document, kept alive */

    size_t steps;
    bool has_failed;
    struct error *error;
};

/* Counts work, and fails past a limit. False after any failure. */
bool schema_spend(struct schema_translation *translation, size_t steps);

/* Fails, naming a keyword of `schema` and giving the reason. Returns GRAMMAR_NOTHING. */
grammar_node schema_refuse(struct schema_translation *translation, const json_t *schema,
                           const char *keyword, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Adds a subschema, with whatever its $ref and allOf bring. Accepts NULL. */
void schema_set_add(struct schema_translation *translation, struct schema_set *set, json_t *schema);

/* The rule that stands for the set. */
grammar_node schema_set_rule(struct schema_translation *translation, const struct schema_set *set);

/* The first part that has the keyword, or NULL. */
json_t *schema_set_find(const struct schema_set *set, const char *keyword);

/* The kinds of instance that every `type` allows. */
unsigned schema_set_kinds(const struct schema_set *set);

/* What applies to the value of a property; for a NULL name, of one that no part declares. */
struct schema_set schema_set_property(struct schema_translation *translation,
                                      const struct schema_set *set, const char *name);

/* As the keys of a new object: the declared properties in order, and then others that are required.
 * A value is true if the property is required. */
json_t *schema_set_names(struct schema_translation *translation, const struct schema_set *set);

/* Both ends count. They saturate at GRAMMAR_UNBOUNDED. */
struct schema_counts {
    uint32_t least;
    uint32_t most;
};

/* The tightest bounds that a pair such as minItems and maxItems gives. */
struct schema_counts schema_set_counts(struct schema_translation *translation,
                                       const struct schema_set *set, const char *least_keyword,
                                       const char *most_keyword);
