#include "text/chat/jinja/parser.h"

bool lexeme_is_word(const struct lexeme *lexeme, const char *word)
{
    return (lexeme->kind == LEXEME_NAME || lexeme->kind == LEXEME_SYMBOL) &&
           span_is(lexeme->text, word);
}

bool parser_sees(const struct parser *parser, const char *word)
{
    return lexeme_is_word(parser->next, word);
}

bool parser_take(struct parser *parser, const char *word)
{
    bool found = parser_sees(parser, word);
    if (found) {
        parser->pass->line = parser->next->line;
        parser->next++;
    }
    return found;
}

void parser_refuse(struct parser *parser, const char *wanted)
{
    const struct lexeme *found = parser->next;
    const char *quote = found->kind == LEXEME_NAME || found->kind == LEXEME_SYMBOL ? "\"" : "";
    parser->pass->line = found->line;
    pass_fail(parser->pass, "expected %s, found %s%s%s", wanted, quote,
              span_to_string(parser->pass, found->text), quote);
}

void parser_expect(struct parser *parser, const char *word)
{
    if (!parser_take(parser, word)) {
        struct composer quoted = {.pass = parser->pass};
        composer_add_format(&quoted, "\"%s\"", word);
        parser_refuse(parser, span_to_string(parser->pass, composer_span(&quoted)));
    }
}

struct jinja_span parser_expect_kind(struct parser *parser, enum lexeme_kind kind,
                                     const char *wanted)
{
    if (parser->next->kind != kind) {
        parser_refuse(parser, wanted);
    }
    parser->pass->line = parser->next->line;
    return (parser->next++)->text;
}

struct jinja_span parser_expect_name(struct parser *parser)
{
    return parser_expect_kind(parser, LEXEME_NAME, "a name");
}
