#include "tests/grammar/verdict.h"

#include "grammar/automaton.h"
#include "grammar/compiled.h"

enum grammar_verdict grammar_match(const struct grammar *grammar, const char *bytes, size_t size)
{
    struct automaton *automaton = automaton_create(grammar->terms);
    term_id rest = automaton_read(automaton, grammar->root, bytes, size);
    bool accepted = automaton->terms->all[rest].nullable;
    automaton_free(automaton);

    if (rest == TERM_NOTHING) {
        return GRAMMAR_REJECTED;
    }
    return accepted ? GRAMMAR_ACCEPTED : GRAMMAR_PREFIX;
}
