/* The body of a set's rule. */
#pragma once

#include "grammar/schema/translation.h"

/* Any instance of the set. */
grammar_node schema_instance(struct schema_translation *translation, const struct schema_set *set);
