/* Regular expressions as grammars. regex_tree.h says how a pattern is read. */
#pragma once

#include "decoding/constraint/grammar.h"
#include "decoding/constraint/regex_tree.h"

/* The grammar of the texts that match the whole pattern. Errors are ERROR_BAD_SETTING. */
struct grammar *regex_compile(const char *pattern, size_t size, struct error *error);

/* How the characters of a match are written, such as with JSON's escapes. */
struct regex_spelling {
    /* The node for any one of these code points, of which there may be none. */
    grammar_node (*spell)(void *context, const struct range_set *characters);
    void *context;
};

/* Adds a tree to a larger grammar. Without a spelling, characters are plain UTF-8. */
grammar_node regex_build(struct grammar_builder *builder, const struct regex_node *tree,
                         const struct regex_spelling *spelling);
