#include "grammar/regex.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "grammar/characters.h"

static grammar_node build(struct grammar_builder *builder, const struct regex_node *tree)
{
    if (tree->kind == REGEX_CHARACTER) {
        return characters_build(builder, &tree->characters);
    }
    if (tree->kind == REGEX_REPEAT) {
        grammar_node body = build(builder, tree->children[0]);
        return grammar_repeat(builder, body, tree->least, tree->most);
    }

    assert(tree->kind == REGEX_SEQUENCE || tree->kind == REGEX_CHOICE);
    grammar_node *parts = memory_allocate(tree->child_count, sizeof *parts);
    for (size_t i = 0; i < tree->child_count; i++) {
        parts[i] = build(builder, tree->children[i]);
    }

    grammar_node node = tree->kind == REGEX_CHOICE
                            ? grammar_choice(builder, parts, tree->child_count)
                            : grammar_sequence(builder, parts, tree->child_count);
    free(parts);
    return node;
}

struct grammar *regex_compile_as(const char *pattern, size_t size, enum regex_scope mode,
                                 struct error *error)
{
    struct regex_node *tree = regex_parse(pattern, size, mode, error);
    if (tree == NULL) {
        return NULL;
    }

    struct grammar_builder *builder = grammar_builder_create();
    struct grammar *grammar = grammar_compile(builder, build(builder, tree), error);

    grammar_builder_free(builder);
    regex_free(tree);
    return grammar;
}

struct grammar *regex_compile(const char *pattern, size_t size, struct error *error)
{
    return regex_compile_as(pattern, size, REGEX_WHOLE, error);
}
