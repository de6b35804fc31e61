/* Parses the statements of a template. */
#pragma once

#include "text/chat/jinja/parser.h"
#include "text/chat/jinja/syntax.h"

const struct statement *parser_read_template(struct jinja_pass *pass, const struct lexeme *lexemes);
