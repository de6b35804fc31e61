/* Pieces of JSON text, as grammar nodes. */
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

struct schema_text {
    struct grammar_builder *builder;
    grammar_node gap;       /* nothing, a space, or a new line with bounded indentation */
    grammar_node comma;     /* and the gap after it */
    grammar_node colon;     /* and perhaps a space */
    grammar_node quote;     /* the mark itself */
    grammar_node character; /* any code point of a string, in any spelling */
};

struct schema_text schema_text_create(struct grammar_builder *builder);

/* One code point of a string, from the set. It is escaped only if JSON demands that. */
grammar_node schema_text_characters(const struct schema_text *text, const struct range_set *set);

/* `contents` between the two `brackets`, or, if `may_be_empty`, only them. */
grammar_node schema_text_enclose(const struct schema_text *text, const char *brackets,
                                 grammar_node contents, bool may_be_empty);

/* A property's name and the colon. */
grammar_node schema_text_key(const struct schema_text *text, const char *name);

/* Exactly this value. */
grammar_node schema_text_value(const struct schema_text *text, json_t *value);
