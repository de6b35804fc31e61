/* Regular expressions as grammars. regex_tree.h says how a pattern is read. */
#pragma once

#include "decoding/constraint/grammar.h"
#include "decoding/constraint/regex_tree.h"

/* The grammar of the texts that match the whole pattern. Errors are ERROR_BAD_SETTING. */
struct grammar *regex_compile(const char *pattern, size_t size, struct error *error);

/* Adds a tree to a larger grammar, with its characters as plain UTF-8. */
grammar_node regex_build(struct grammar_builder *builder, const struct regex_node *tree);
