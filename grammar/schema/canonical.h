/* What a canonical notation needs besides its punctuation. The items of an array with uniqueItems
 * are written in one, so that they differ as values if they differ as texts. */
#pragma once

#include "grammar/schema/language.h"

/* The rule for the set, in the canonical form of the notation of rules. */
grammar_node schema_canonical_rule(struct schema_translation *translation,
                                   const struct schema_set *set);

/* The numbers of a language of numerals. With `may_have_point`, whole ones may end in ".0". */
grammar_node schema_canonical_numbers(struct schema_translation *translation,
                                      const struct language *numerals, bool may_have_point);

/* A listed number, in the same spelling. */
grammar_node schema_canonical_number(struct schema_translation *translation, json_t *number);

/* Reorders the keys of `names`, if it must, so that any two come in one order in all objects. */
void schema_canonical_order(struct schema_translation *translation, json_t *names);
