/* Judging a whole text against a grammar, with no tokens and no cache. */
#pragma once

#include "grammar/grammar.h"

enum grammar_verdict {
    GRAMMAR_REJECTED, /* no text of the language starts so */
    GRAMMAR_PREFIX,   /* not in the language, but the start of a text that is */
    GRAMMAR_ACCEPTED,
};

enum grammar_verdict grammar_match(const struct grammar *grammar, const char *bytes, size_t size);
