/* Recursive descent over lexemes, with Jinja's precedence. parser.c reads lexemes and statements,
 * and expressions.c reads expressions. */
#pragma once

#include "text/chat/jinja/lexer.h"
#include "text/chat/jinja/syntax.h"

struct parser {
    struct pass *pass;
    const struct lexeme *next;
    bool is_in_loop;
};

const struct statement *parser_read_template(struct pass *pass, const struct lexeme *lexemes);

/* Whether a name or symbol is next; to take it if so; and to insist on it. */
bool parser_sees(const struct parser *parser, const char *word);
bool parser_take(struct parser *parser, const char *word);
void parser_expect(struct parser *parser, const char *word);
struct span parser_expect_name(struct parser *parser);

/* Fails with "expected WANTED, found" whatever is next. */
_Noreturn void parser_refuse(struct parser *parser, const char *wanted);

struct expression *parser_new_expression(struct parser *parser, enum expression_kind kind,
                                         const struct expression *left);

struct expression *parser_read_expression(struct parser *parser);

/* An expression that stops before any inline "if". */
struct expression *parser_read_condition(struct parser *parser);

/* One item, or a tuple of several without parentheses. */
struct expression *parser_read_tuple(struct parser *parser,
                                     struct expression *(*read_item)(struct parser *parser));

/* Applies any filters that come next. */
struct expression *parser_read_filters(struct parser *parser, struct expression *subject);
