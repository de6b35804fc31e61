#include "grammar/regex_tree.h"

#include <stdlib.h>

#include "base/memory.h"

struct regex_node *regex_node_new(enum regex_kind kind, size_t offset_bytes)
{
    struct regex_node *node = memory_allocate(1, sizeof *node);
    node->kind = kind;
    node->offset_bytes = offset_bytes;
    return node;
}

void regex_node_add(struct regex_node *parent, struct regex_node *child)
{
    parent->children = memory_grow(parent->children, &parent->child_capacity,
                                   parent->child_count + 1, sizeof(struct regex_node *));
    parent->children[parent->child_count++] = child;
}

void regex_free(struct regex_node *node)
{
    if (node == NULL) {
        return;
    }

    for (size_t i = 0; i < node->child_count; i++) {
        regex_free(node->children[i]);
    }
    range_set_free(&node->characters);
    free(node->children);
    free(node);
}

static uint32_t saturate(uint64_t length)
{
    return length < GRAMMAR_UNBOUNDED ? (uint32_t)length : GRAMMAR_UNBOUNDED;
}

struct regex_lengths regex_lengths(const struct regex_node *node)
{
    if (node->kind == REGEX_CHARACTER) {
        return (struct regex_lengths){1, 1};
    }

    struct regex_lengths lengths = {node->kind == REGEX_CHOICE ? GRAMMAR_UNBOUNDED : 0, 0};
    for (size_t i = 0; i < node->child_count; i++) {
        struct regex_lengths child = regex_lengths(node->children[i]);

        if (node->kind == REGEX_CHOICE) {
            lengths.least = child.least < lengths.least ? child.least : lengths.least;
            lengths.most = child.most > lengths.most ? child.most : lengths.most;
        } else if (node->kind == REGEX_REPEAT) {
            lengths.least = saturate((uint64_t)child.least * node->least);
            lengths.most = saturate((uint64_t)child.most * node->most);
        } else {
            lengths.least = saturate((uint64_t)lengths.least + child.least);
            lengths.most = saturate((uint64_t)lengths.most + child.most);
        }
    }
    return lengths;
}
