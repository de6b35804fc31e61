/* Arrays: prefixItems, items, uniqueItems and the bounds on their number. */
#pragma once

#include "grammar/schema/translation.h"

grammar_node schema_array(struct schema_translation *translation, const struct schema_set *set);

/* What applies to one item. */
struct schema_set schema_set_item(struct schema_translation *translation,
                                  const struct schema_set *set, size_t index);
