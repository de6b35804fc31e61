/* A vocabulary whose tokens spell marked text: see syntax.h. */
#pragma once

#include "grammar/tools/syntax.h"
#include "grammar/vocabulary.h"

/* It borrows both. It serves for matching and parsing, and cannot encode. Release it with free. */
struct vocabulary *marked_vocabulary_create(const struct vocabulary *plain,
                                            const struct tool_syntax *syntax);
