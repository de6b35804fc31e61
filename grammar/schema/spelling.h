/* One regular expression as the contents of a JSON string. It keeps the expression's form, and so
 * takes some whose deterministic automaton would be too large. */
#pragma once

#include "grammar/regex_tree.h"
#include "grammar/schema/translation.h"

/* The matches of a length within the bounds. Where the tree does not imply those, this is false if
 * the result would be too large, or without `may_multiply`. */
bool schema_spell(struct schema_translation *translation, const struct regex_node *tree,
                  struct schema_counts lengths, bool may_multiply, grammar_node *out);
