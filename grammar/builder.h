/* The nodes of a builder, which builder.c makes and compiled.c reads. */
#pragma once

#include "grammar/grammar.h"

enum node_kind {
    NODE_BYTES,
    NODE_SEQUENCE,
    NODE_CHOICE,
    NODE_REPEAT,
    NODE_DISTINCT, /* the separator, then a sequence of two for each member */
    NODE_RULE,
};

struct node {
    enum node_kind kind;
    uint32_t low; /* of the byte, or of the number of repeats */
    uint32_t high;
    bool is_ignored; /* of a byte */
    uint32_t first_child;
    uint32_t child_count; /* none for a rule that has no body yet */
    char *name;           /* of a rule */
};

struct grammar_builder {
    struct node *nodes;
    size_t node_count;
    size_t node_capacity;

    grammar_node *children;
    size_t child_count;
    size_t child_capacity;

    grammar_node single_bytes[UINT8_MAX + 1]; /* GRAMMAR_NOTHING until first used */
    bool too_large;
    uint32_t excessive_count; /* a bound past GRAMMAR_MAX_COUNT; 0 if there was none */
};

static inline grammar_node node_child(const struct grammar_builder *builder,
                                      const struct node *node, size_t index)
{
    return builder->children[node->first_child + index];
}
