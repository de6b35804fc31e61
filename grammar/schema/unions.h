/* anyOf and oneOf. */
#pragma once

#include "grammar/schema/translation.h"

/* If the set has a union that is not settled, gives the choice between its branches, each joined
 * with the rest of the set. False when it has none. */
bool schema_union(struct schema_translation *translation, const struct schema_set *set,
                  grammar_node *out);
