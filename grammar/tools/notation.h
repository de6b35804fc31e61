/* The grammar of a tool's arguments: its schema, in the notation that a format has for values. */
#pragma once

#include "grammar/schema/text.h"
#include "grammar/tools/syntax.h"

/* It points into itself, and at the syntax. */
struct notation {
    struct schema_text json;
    struct schema_text keys;   /* of the arguments, and where keys are bare, of any object */
    struct schema_text values; /* of the arguments */
    const struct schema_text *arguments;
    bool sorts_keys;
};

/* `gap` is the white space that may follow an argument between tags. */
void notation_init(struct notation *notation, struct grammar_builder *builder,
                   const struct tool_syntax *syntax, grammar_node gap);

/* These fail as schema_compile does. The second is for any schema, and for JSON. */
bool notation_arguments(const struct notation *notation, const json_t *tool, grammar_node *out,
                        struct error *error);
bool notation_json(const struct notation *notation, json_t *schema, grammar_node *out,
                   struct error *error);

/* The tool's arguments as JSON. */
struct grammar *notation_compile_json(const json_t *tool, struct error *error);
