/* Regular expressions as grammars. regex_tree.h says how a pattern is read. */
#pragma once

#include "grammar/regex_tree.h"

/* The grammar of the texts that match the whole pattern. Errors are ERROR_BAD_SETTING. */
struct grammar *regex_compile(const char *pattern, size_t size, struct error *error);

/* The same for either way of matching. */
struct grammar *regex_compile_as(const char *pattern, size_t size, enum regex_scope mode,
                                 struct error *error);
