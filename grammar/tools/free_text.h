/* Text that may be anything but NUL, up to a marker that ends it. */
#pragma once

#include "grammar/grammar.h"

/* A reply's text: any ordinary bytes, and special tokens other than the format's. It holds none of
 * the endings. Those without a mark must share their first byte, which must not recur in them. */
grammar_node free_text_of_reply(struct grammar_builder *builder, char *const *endings,
                                size_t count);

/* Likewise, but it has no ending, and does not start with the byte `first`. */
grammar_node free_text_not_starting(struct grammar_builder *builder, char first);

/* An unescaped string of UTF-8. `ending` is ASCII, or else holds a mark. */
grammar_node free_text_of_string(struct grammar_builder *builder, const char *ending,
                                 bool may_be_empty);
