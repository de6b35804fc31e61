/* Choices whose branches share their starts. Among thousands of literals, as in an enum, each byte
 * then leaves one reading, and not one for each literal that begins so. */
#pragma once

#include "grammar/terms.h"

/* Any one of the branches, which it reorders and overwrites. */
term_id factoring_choice(struct terms *terms, term_id *branches, size_t count);
