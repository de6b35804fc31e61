/* Arrays: prefixItems, items, uniqueItems and the bounds on their number. */
#pragma once

#include "grammar/schema/translation.h"

grammar_node schema_array(struct schema_translation *translation, const struct schema_set *set);

/* The same, where the first item is `*first`, or for GRAMMAR_NOTHING there is none. Unless `first`
 * is NULL, the set must be without uniqueItems. */
grammar_node schema_array_with(struct schema_translation *translation, const struct schema_set *set,
                               const grammar_node *first);

/* What applies to one item. */
struct schema_set schema_set_item(struct schema_translation *translation,
                                  const struct schema_set *set, size_t index);
