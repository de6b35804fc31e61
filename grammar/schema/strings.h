/* Strings, with their lengths, patterns and formats. */
#pragma once

#include "grammar/schema/language.h"

grammar_node schema_string(struct schema_translation *translation, const struct schema_set *set);

/* The strings that any of the sets allows, listed or not. The sets have no open unions. */
const struct language *schema_strings_of_any(struct schema_translation *translation,
                                             const struct schema_set *sets, size_t count);

/* Whether a string is within the set's lengths, patterns and formats. */
bool schema_string_fits(struct schema_translation *translation, const struct schema_set *set,
                        const json_t *string);
