/* Generating under a grammar, for the targets of its front ends. */
#pragma once

#include "base/buffer.h"
#include "grammar/grammar.h"

/* Draws some tokens from the matcher's masks, and checks each step against grammar_match. Returns
 * whether `text` has become one of the language. */
bool walk_grammar(const struct grammar *grammar, struct buffer *text);

/* The same, for a grammar that it then frees. False for NULL. */
bool walk_and_free(struct grammar *grammar);
