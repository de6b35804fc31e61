/* What a tokenizer seeks in a text: a string, or a regular expression that PCRE2 runs with the
 * character classes of unicode.h. No match is empty. Immutable once compiled. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"
#include "text/tokenizer/pieces.h"
#include "text/tokenizer/unicode.h"

struct pattern;

/* Refuses what PCRE2 would read otherwise than `tokenizers` does, or by the host's Unicode. */
struct pattern *pattern_compile(const char *source, struct error *error);

/* Matches one character of the class. */
struct pattern *pattern_of_class(const struct unicode_class *class, struct error *error);

/* The string is not empty. */
struct pattern *pattern_of_string(struct piece string);

/* Reads the "pattern" field of a component: {"String": ...} or {"Regex": ...}. */
struct pattern *pattern_read(const json_t *config, struct error *error);

/* Accepts NULL. */
void pattern_free(struct pattern *pattern);

typedef void pattern_visitor(void *context, struct piece part, bool is_match);

/* Visits every match, and the text between matches, in order. A regular expression needs valid
 * UTF-8, and may fail; a string needs none, and cannot. */
bool pattern_walk(const struct pattern *pattern, struct piece text, pattern_visitor *visit,
                  void *context, struct error *error);

/* Appends every match, and the text between matches, as a piece. The text is valid UTF-8. */
bool pattern_split(const struct pattern *pattern, struct piece text, struct pieces *out,
                   struct error *error);
