/* The classes that keep the items of an array apart, for uniqueItems. */
#pragma once

#include "grammar/schema/classes.h"

/* The body of a rule that schema_distinct_rule made. */
grammar_node schema_distinct_items(struct schema_translation *translation,
                                   const struct schema_rule *rule);
