/* Objects: the declared properties in the schema's order, and then any others. */
#pragma once

#include "grammar/schema/translation.h"

grammar_node schema_object(struct schema_translation *translation, const struct schema_set *set);
