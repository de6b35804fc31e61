/* Text that may be anything, up to the marker that ends it. Neither kind holds NUL. The marker's
 * first byte must not recur in it. */
#pragma once

#include "grammar/grammar.h"

/* A reply's text: any ordinary bytes, and special tokens other than the format's. */
grammar_node free_text_of_reply(struct grammar_builder *builder, const char *ending);

/* Likewise, but it may hold any marker, and does not start with the byte `first`. */
grammar_node free_text_not_starting(struct grammar_builder *builder, char first);

/* An unescaped string of UTF-8, perhaps empty. `ending` is ASCII, or else holds a mark. */
grammar_node free_text_of_string(struct grammar_builder *builder, const char *ending,
                                 bool may_be_empty);
