/* The grammar of a reply that may or must call tools, over marked text. Each call that it allows
 * names one of the tools, with arguments that are valid under that tool's schema. */
#pragma once

#include "base/buffer.h"
#include "grammar/grammar.h"
#include "grammar/tools/offer.h"
#include "grammar/tools/syntax.h"

struct reply_terms {
    const struct tool_syntax *syntax;
    const char *tools_json; /* passed tool_list_check */
    const struct tool_choice *choice;
    bool allows_several;

    /* NULL, or a JSON Schema that holds a reply without calls. */
    const char *text_schema_json;
};

/* Appends the text that reply_grammar_compile takes. Equal terms give equal text. */
void reply_grammar_describe(const struct reply_terms *terms, struct buffer *out);

/* Fails as schema_compile does, and names the tool. */
struct grammar *reply_grammar_compile(const char *text, size_t size, struct error *error);
