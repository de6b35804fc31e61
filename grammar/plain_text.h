/* Plain text is whole characters that a JSON string holds without an escape. Most tokens are plain,
 * and where a grammar allows any plain text, its length alone decides them. The idea is that of
 * llguidance's slicer; here the lengths are exact. */
#pragma once

#include "grammar/automaton.h"

bool plain_text_is(const char *bytes, size_t size);

struct plain_reach {
    size_t characters; /* every plain text this long can be read, and no longer one */
    bool may_end;      /* whether the state's language has a plain text */
};

/* Looks at texts of up to `most` characters. False if it finds that more than their length matters,
 * or that none can be read. */
bool plain_text_reach(struct automaton *automaton, term_id state, size_t most,
                      struct plain_reach *out);
