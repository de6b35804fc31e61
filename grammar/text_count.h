/* Whether a language has enough texts for a list of distinct items. */
#pragma once

#include "grammar/automaton.h"

/* Texts that differ only in ignored bytes count as one. The work is taken from `steps_left`; once
 * that is 0, false means only that no more were found. */
bool text_count_reaches(struct automaton *automaton, term_id language, size_t count,
                        size_t *steps_left);
