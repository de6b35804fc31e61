/* Random grammars, and a plain recogniser of them that shares nothing with the engine. */
#pragma once

#include "tests/grammar/verdict.h"

enum {
    SKETCH_NODES = 14,
    SKETCH_RULES = 2,
    SKETCH_CHILDREN = 3,
    SKETCH_MAX_TEXT_BYTES = 40,
};

enum sketch_kind {
    SKETCH_RULE,
    SKETCH_CHARACTERS,
    SKETCH_SEQUENCE,
    SKETCH_CHOICE,
    SKETCH_REPEAT,
};

struct sketch_node {
    enum sketch_kind kind;
    uint32_t low; /* of the code point, or of the number of repeats */
    uint32_t high;
    size_t children[SKETCH_CHILDREN];
    size_t child_count;
    bool productive;
};

/* The rules come first, and the root last. */
struct sketch {
    struct sketch_node nodes[SKETCH_NODES];
};

struct sketch sketch_random(uint64_t *seed);
struct grammar *sketch_compile(const struct sketch *sketch, struct error *error);

/* The sketch must not be left-recursive. */
enum grammar_verdict sketch_match(const struct sketch *sketch, const char *text, size_t size);

/* Writes a code point as UTF-8, and returns its size. */
size_t sketch_encode(uint32_t code_point, char *out);
