/* Divides values into classes, of which no two share a value. A grammar cannot compare two texts,
 * but it can use each class at most once, and that keeps items or keys apart. */
#pragma once

#include "grammar/schema/language.h"

/* A list of nodes. Zeroed, it is empty. Free `nodes`. */
struct schema_classes {
    grammar_node *nodes;
    size_t count;
    size_t capacity;
};

/* Passes over GRAMMAR_NOTHING. */
void schema_classes_add(struct schema_classes *classes, grammar_node node);

/* Appends about `most` classes, by how the texts begin. Each stands between `before` and `after`.
 */
void schema_classes_of_language(struct schema_translation *translation,
                                const struct language *language, size_t most, grammar_node before,
                                grammar_node after, struct schema_classes *out);
