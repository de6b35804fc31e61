/* The position of a recursive-descent parser among the lexemes, which expressions.c and
 * statements.c share. */
#pragma once

#include "text/chat/jinja/lexer.h"

struct parser {
    struct jinja_pass *pass;
    const struct lexeme *next;
    bool is_in_loop;
};

bool lexeme_is_word(const struct lexeme *lexeme, const char *word);

/* Whether a name or symbol is next; to take it if so; and to insist on it. */
bool parser_sees(const struct parser *parser, const char *word);
bool parser_take(struct parser *parser, const char *word);
void parser_expect(struct parser *parser, const char *word);
struct jinja_span parser_expect_kind(struct parser *parser, enum lexeme_kind kind,
                                     const char *wanted);
struct jinja_span parser_expect_name(struct parser *parser);

/* Fails with "expected WANTED, found" whatever is next. */
_Noreturn void parser_refuse(struct parser *parser, const char *wanted);
