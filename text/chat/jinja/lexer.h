/* Cuts a template into lexemes. Comments vanish here, and white space is trimmed here: by "-" in a
 * tag, and as Jinja's trim_blocks and lstrip_blocks ask. */
#pragma once

#include "text/chat/jinja/value.h"

enum lexeme_kind {
    LEXEME_TEXT,
    LEXEME_OPEN_PRINT,     /* {{ */
    LEXEME_OPEN_STATEMENT, /* {% */
    LEXEME_CLOSE,          /* whichever of }} and %} matches */
    LEXEME_NAME,
    LEXEME_SYMBOL,
    LEXEME_LITERAL,
    LEXEME_END,
};

struct lexeme {
    enum lexeme_kind kind;
    int line;
    struct jinja_span text;
    struct value literal;
};

/* The array ends with LEXEME_END, and does not point into `source`. */
const struct lexeme *lexer_read(struct jinja_pass *pass, struct jinja_span source);
