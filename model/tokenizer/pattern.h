/* A regular expression of a tokenizer, run by PCRE2 with the character classes of unicode.h.
 * Immutable once compiled. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "model/tokenizer/pieces.h"

struct pattern;

struct pattern *pattern_compile(const char *source, struct error *error);

/* Accepts NULL. */
void pattern_free(struct pattern *pattern);

/* Appends every match, and every stretch between matches, as a piece. The text is valid UTF-8. */
bool pattern_split(const struct pattern *pattern, struct piece text, struct pieces *out,
                   struct error *error);
