/* Pieces of JSON text, as grammar nodes. Another notation for the same values, such as some models
 * use for the arguments of tools, replaces some of the pieces. */
#pragma once

#include "base/json.h"
#include "base/memory.h"
#include "base/range_set.h"
#include "grammar/grammar.h"

/* grammar_sequence and grammar_choice of the nodes that follow the builder. */
#define NODES(...) ((const grammar_node[]){__VA_ARGS__})
#define SEQUENCE(builder, ...)                                                                     \
    grammar_sequence(builder, NODES(__VA_ARGS__), ARRAY_LENGTH(NODES(__VA_ARGS__)))
#define CHOICE(builder, ...)                                                                       \
    grammar_choice(builder, NODES(__VA_ARGS__), ARRAY_LENGTH(NODES(__VA_ARGS__)))

/* Zeroed, it is empty. Free `nodes`. */
struct schema_nodes {
    grammar_node *nodes;
    size_t count;
    size_t capacity;
};

/* Passes over GRAMMAR_NOTHING. */
void schema_nodes_add(struct schema_nodes *list, grammar_node node);

struct schema_text {
    struct grammar_builder *builder;
    grammar_node gap;       /* nothing, a space, or a new line with bounded indentation */
    grammar_node comma;     /* and the gap after it */
    grammar_node colon;     /* and perhaps a space */
    grammar_node quote;     /* the mark itself */
    grammar_node character; /* any code point of a string, in any spelling */

    grammar_node null_word;
    grammar_node true_word;
    grammar_node false_word;

    /* Whether equal values are the same text, apart from ignored bytes. */
    bool is_canonical;

    /* The rest is only for other notations. */

    /* In place of an object's braces. An empty object is then no text at all. */
    grammar_node object_open;
    grammar_node object_close;

    /* In which an object's keys and punctuation are written, and the members of an object or array.
     * NULL stands for this one. */
    const struct schema_text *of_keys;
    const struct schema_text *of_members;

    /* Strings have no escapes, and `character` is none of these. If they have an `ending`, a given
     * string lacks only that, and so do the `free_strings` of at least 0 and 1 characters. */
    const char *excluded;
    const char *ending;
    grammar_node free_strings[2];
};

struct schema_text schema_text_create(struct grammar_builder *builder);

/* The canonical form of a notation. The caller links it to those of its keys and members. */
struct schema_text schema_text_canonical(const struct schema_text *text);

/* Makes it a notation without escapes. It borrows `excluded`, which is ASCII. */
void schema_text_unescape(struct schema_text *text, const char *excluded);

const struct schema_text *schema_text_of_keys(const struct schema_text *text);
const struct schema_text *schema_text_of_members(const struct schema_text *text);

/* The inside of any string of so many characters. `most` may be GRAMMAR_UNBOUNDED. */
grammar_node schema_text_any_string(const struct schema_text *text, uint32_t least, uint32_t most);

/* One code point of a string, from the set. It is escaped only if JSON demands that. */
grammar_node schema_text_characters(const struct schema_text *text, const struct range_set *set);

/* `contents` between the two `brackets`, or, if `may_be_empty`, only them. */
grammar_node schema_text_enclose(const struct schema_text *text, const char *brackets,
                                 grammar_node contents, bool may_be_empty);

/* A property's name and the colon. */
grammar_node schema_text_key(const struct schema_text *text, const char *name);

/* Exactly this value. */
grammar_node schema_text_value(const struct schema_text *text, json_t *value);
