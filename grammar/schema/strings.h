/* Strings, with their lengths, pattern or format. */
#pragma once

#include "grammar/schema/translation.h"

grammar_node schema_string(struct schema_translation *translation, const struct schema_set *set);
