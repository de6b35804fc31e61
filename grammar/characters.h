/* Sets of Unicode characters, held as code points in a range_set. They never hold surrogates, which
 * UTF-8 cannot encode. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/range_set.h"
#include "grammar/grammar.h"

/* Adds the characters from `first` to `last`, both included. */
void characters_add(struct range_set *set, uint32_t first, uint32_t last);

void characters_add_all(struct range_set *set, const struct range_set *others);

/* Replaces the set by all the characters that it lacks. */
void characters_invert(struct range_set *set);

/* Adds the class that a regular expression writes as a backslash and one of "dDwWsS".
 *
 * Beyond ASCII, dialects and Unicode versions disagree about what is a digit, letter or space, so a
 * class has two sizes. It is added at its smallest, with only the characters that all agree on,
 * unless the set `will_be_inverted`: then at its largest, so that the inverse is as cautious. */
void characters_add_class(struct range_set *set, char letter, bool will_be_inverted);

/* The node for any one character of the set, as UTF-8. */
grammar_node characters_build(struct grammar_builder *builder, const struct range_set *set);
