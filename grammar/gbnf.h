/* Grammars written in GBNF, the format of llama.cpp. */
#pragma once

#include "grammar/grammar.h"

/* The grammar of the rule named `root`. Errors are ERROR_BAD_SETTING, and name the line and column
 * or the rule. */
struct grammar *gbnf_compile(const char *text, size_t size, struct error *error);
