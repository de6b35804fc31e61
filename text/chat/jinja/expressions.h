/* Parses expressions, with Jinja's precedence. */
#pragma once

#include "text/chat/jinja/parser.h"
#include "text/chat/jinja/syntax.h"

struct expression *parser_new_expression(struct parser *parser, enum expression_kind kind,
                                         const struct expression *left);

struct expression *parser_read_variable(struct parser *parser);
struct expression *parser_read_expression(struct parser *parser);

/* An expression that stops before any inline "if". */
struct expression *parser_read_condition(struct parser *parser);

/* One item, or a tuple of several without parentheses. */
struct expression *parser_read_tuple(struct parser *parser,
                                     struct expression *(*read_item)(struct parser *parser));

/* Applies any filters that come next. */
struct expression *parser_read_filters(struct parser *parser, struct expression *subject);
