/* A language of byte strings: what every kind of constraint is translated into.
 *
 * A builder makes nodes out of earlier nodes; a node may be used any number of times, at no cost.
 * Only rules can refer forwards, or to themselves. No building call fails: past a limit they return
 * GRAMMAR_NOTHING, and grammar_builder_check and grammar_compile report why. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef uint32_t grammar_node;

enum {
    GRAMMAR_NOTHING = 0, /* the node that matches no text */
    GRAMMAR_EMPTY = 1,   /* the node that matches only the empty text */

    GRAMMAR_MAX_SIZE = 1000000,  /* nodes, and uses of one by another; a literal's byte is a use */
    GRAMMAR_MAX_DEPTH = 2000,    /* nodes entered, one inside another, before a byte is matched */
    GRAMMAR_MAX_COUNT = 1000000, /* either bound of a repetition */
    GRAMMAR_MAX_CODE_POINT = 0x10FFFF,
};

#define GRAMMAR_UNBOUNDED UINT32_MAX

/* Both ends count. */
struct code_range {
    uint32_t first;
    uint32_t last;
};

/* Not thread-safe. */
struct grammar_builder;

struct grammar_builder *grammar_builder_create(void);

/* Accepts NULL. */
void grammar_builder_free(struct grammar_builder *builder);

/* False, with ERROR_BAD_SETTING, once a limit has been passed: a front end may stop there. */
bool grammar_builder_check(const struct grammar_builder *builder, struct error *error);

/* Exactly these bytes; for grammar_string, those of a C string. */
grammar_node grammar_literal(struct grammar_builder *builder, const char *bytes, size_t size);
grammar_node grammar_string(struct grammar_builder *builder, const char *text);

/* One character, as UTF-8, that is in one of the ranges or, if `negated`, in none. The ranges may
 * overlap and come in any order. Surrogates never match. */
grammar_node grammar_characters(struct grammar_builder *builder, const struct code_range *ranges,
                                size_t count, bool negated);

/* One byte from `first` to `last`. */
grammar_node grammar_byte_range(struct grammar_builder *builder, uint8_t first, uint8_t last);

/* Each in turn; GRAMMAR_EMPTY for none. */
grammar_node grammar_sequence(struct grammar_builder *builder, const grammar_node *nodes,
                              size_t count);

/* Any one; GRAMMAR_NOTHING for none. */
grammar_node grammar_choice(struct grammar_builder *builder, const grammar_node *nodes,
                            size_t count);

/* From `min` to `max` times; `max` may be GRAMMAR_UNBOUNDED. Its size does not depend on them.
 * GRAMMAR_NOTHING if `min` is above `max`. */
grammar_node grammar_repeat(struct grammar_builder *builder, grammar_node node, uint32_t min,
                            uint32_t max);

/* One way to write a member of a list: an item, and what follows it. Not both may be empty. */
struct grammar_member {
    grammar_node item;
    grammar_node after;
};

/* From `min` to `max` members, and at least one, with the separator between them. No two of their
 * items are the same text, apart from ignored bytes. */
grammar_node grammar_distinct(struct grammar_builder *builder, const struct grammar_member *members,
                              size_t count, grammar_node separator, uint32_t min, uint32_t max);

/* A byte that does not tell such items apart. Each item must have a spelling without any. */
grammar_node grammar_ignored_byte(struct grammar_builder *builder, char byte);

/* A node that stands for a body given later, once, by grammar_define. Errors quote the name, which
 * is copied and need not be unique. */
grammar_node grammar_rule(struct grammar_builder *builder, const char *name);
void grammar_define(struct grammar_builder *builder, grammar_node rule, grammar_node body);

/* Whether any text matches the node, given enough distinct items. False too if a rule within it has
 * no body. */
bool grammar_has_text(const struct grammar_builder *builder, grammar_node node);

/* Immutable, and shared between threads. */
struct grammar;

/* The language of `root`, without the branches that can never be completed. It does not refer to
 * the builder. Refuses, with ERROR_BAD_SETTING: a passed limit, a rule that has no body or is
 * left-recursive, and a language with no text in it. */
struct grammar *grammar_compile(const struct grammar_builder *builder, grammar_node root,
                                struct error *error);

/* Accepts NULL. */
void grammar_free(struct grammar *grammar);

/* Translates a regular expression, a GBNF grammar or a JSON Schema. Errors are ERROR_BAD_SETTING.
 */
typedef struct grammar *grammar_compiler(const char *text, size_t size, struct error *error);
