/* Objects: the declared properties in the schema's order, and then any others. */
#pragma once

#include "grammar/schema/translation.h"

grammar_node schema_object(struct schema_translation *translation, const struct schema_set *set);

/* The same, where one of the set's names has `value`, or for GRAMMAR_NOTHING is left out. */
grammar_node schema_object_with(struct schema_translation *translation,
                                const struct schema_set *set, const char *name, grammar_node value);
