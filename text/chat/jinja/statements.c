#include "text/chat/jinja/statements.h"

#include "base/memory.h"
#include "text/chat/jinja/expressions.h"

static void expect_close(struct parser *parser)
{
    parser_expect_kind(parser, LEXEME_CLOSE, "the end of the tag");
}

static struct statement *read_statement(struct parser *parser);

static bool sees_end_of_body(const struct parser *parser)
{
    const struct lexeme *next = parser->next;
    if (next->kind != LEXEME_OPEN_STATEMENT) {
        return next->kind == LEXEME_END;
    }
    return lexeme_is_word(next + 1, "else") || lexeme_is_word(next + 1, "elif") ||
           span_starts_with(next[1].text, span_of("end"));
}

/* Stops at the end of the template, or before the name of a tag that ends a body. */
static const struct statement *read_statements(struct parser *parser)
{
    const struct statement *first = NULL;
    const struct statement **link = &first;

    pass_enter(parser->pass);
    while (!sees_end_of_body(parser)) {
        struct statement *statement = read_statement(parser);
        *link = statement;
        link = &statement->next;
    }
    pass_leave(parser->pass);

    if (parser->next->kind != LEXEME_END) {
        parser->next++;
    }
    return first;
}

static const struct statement *read_body(struct parser *parser, bool is_in_loop)
{
    parser_take(parser, ":");
    expect_close(parser);

    bool was_in_loop = parser->is_in_loop;
    parser->is_in_loop = is_in_loop;
    const struct statement *body = read_statements(parser);
    parser->is_in_loop = was_in_loop;
    return body;
}

static struct expression *read_target(struct parser *parser)
{
    if (parser_take(parser, "(")) {
        pass_enter(parser->pass);
        struct expression *targets = parser_read_tuple(parser, read_target);
        pass_leave(parser->pass);
        parser_expect(parser, ")");
        return targets;
    }

    struct expression *target = parser_read_variable(parser);
    if (parser_take(parser, ".")) {
        target = parser_new_expression(parser, EXPRESSION_ATTRIBUTE, target);
        target->name = parser_expect_name(parser);
    }
    return target;
}

static struct statement *new_statement(struct parser *parser)
{
    struct statement *statement = pass_allocate(parser->pass, 1, sizeof *statement);
    statement->line = parser->next->line;
    return statement;
}

static void read_if(struct parser *parser, struct statement *statement)
{
    for (;;) {
        statement->kind = STATEMENT_IF;
        statement->condition = parser_read_tuple(parser, parser_read_condition);
        statement->body = read_body(parser, parser->is_in_loop);
        if (!parser_take(parser, "elif")) {
            break;
        }
        struct statement *branch = new_statement(parser);
        statement->otherwise = branch;
        statement = branch;
    }

    if (parser_take(parser, "else")) {
        statement->otherwise = read_body(parser, parser->is_in_loop);
    }
    parser_expect(parser, "endif");
}

static void read_for(struct parser *parser, struct statement *statement)
{
    statement->kind = STATEMENT_FOR;
    statement->target = parser_read_tuple(parser, read_target);
    parser_expect(parser, "in");
    statement->subject = parser_read_tuple(parser, parser_read_condition);
    if (parser_take(parser, "if")) {
        statement->condition = parser_read_expression(parser);
    }

    statement->body = read_body(parser, true);
    if (parser_take(parser, "else")) {
        statement->otherwise = read_body(parser, parser->is_in_loop);
    }
    parser_expect(parser, "endfor");
}

/* A body whose text, after any filters, is a value. */
static const struct expression *read_block(struct parser *parser, const char *end)
{
    struct expression *block = parser_new_expression(parser, EXPRESSION_BLOCK, NULL);
    const struct expression *filtered = parser_read_filters(parser, block);
    block->body = read_body(parser, false);
    parser_expect(parser, end);
    return filtered;
}

static void read_set(struct parser *parser, struct statement *statement)
{
    statement->kind = STATEMENT_SET;
    statement->target = parser_read_tuple(parser, read_target);
    statement->subject = parser_take(parser, "=")
                             ? parser_read_tuple(parser, parser_read_expression)
                             : read_block(parser, "endset");
}

static void read_macro(struct parser *parser, struct statement *statement)
{
    statement->kind = STATEMENT_MACRO;
    statement->target = parser_read_variable(parser);

    const struct expression **link = &statement->parameters;
    parser_expect(parser, "(");
    while (!parser_take(parser, ")")) {
        if (link != &statement->parameters) {
            parser_expect(parser, ",");
        }
        struct expression *parameter = parser_read_variable(parser);
        if (parser_take(parser, "=")) {
            parameter->right = parser_read_expression(parser);
        }
        *link = parameter;
        link = &parameter->next;
    }

    statement->body = read_body(parser, false);
    parser_expect(parser, "endmacro");
}

/* With this block transformers marks the assistant's text, for training. It changes no output. */
static void read_generation(struct parser *parser, struct statement *statement)
{
    statement->kind = STATEMENT_PRINT;
    statement->subject = read_block(parser, "endgeneration");
}

static void read_break(struct parser *parser, struct statement *statement)
{
    if (!parser->is_in_loop) {
        pass_fail(parser->pass, "\"break\" is not directly in a loop");
    }
    statement->kind = STATEMENT_BREAK;
}

static void read_continue(struct parser *parser, struct statement *statement)
{
    if (!parser->is_in_loop) {
        pass_fail(parser->pass, "\"continue\" is not directly in a loop");
    }
    statement->kind = STATEMENT_CONTINUE;
}

static void read_named_statement(struct parser *parser, struct statement *statement)
{
    static const struct {
        const char *name;
        void (*read)(struct parser *parser, struct statement *statement);
    } readers[] = {
        {"if", read_if},
        {"for", read_for},
        {"set", read_set},
        {"macro", read_macro},
        {"generation", read_generation},
        {"break", read_break},
        {"continue", read_continue},
    };

    struct jinja_span name = parser_expect_name(parser);
    for (size_t i = 0; i < ARRAY_LENGTH(readers); i++) {
        if (span_is(name, readers[i].name)) {
            readers[i].read(parser, statement);
            return;
        }
    }
    pass_fail(parser->pass, "the statement \"%s\" is not supported",
              span_to_string(parser->pass, name));
}

static struct statement *read_statement(struct parser *parser)
{
    struct statement *statement = new_statement(parser);
    const struct lexeme *first = parser->next++;
    parser->pass->line = first->line;

    if (first->kind == LEXEME_TEXT) {
        struct expression *text = parser_new_expression(parser, EXPRESSION_LITERAL, NULL);
        text->literal = value_string(first->text);
        statement->kind = STATEMENT_PRINT;
        statement->subject = text;
        return statement;
    }

    if (first->kind == LEXEME_OPEN_PRINT) {
        statement->kind = STATEMENT_PRINT;
        statement->subject = parser_read_tuple(parser, parser_read_expression);
    } else {
        read_named_statement(parser, statement);
    }
    expect_close(parser);
    return statement;
}

const struct statement *parser_read_template(struct jinja_pass *pass, const struct lexeme *lexemes)
{
    struct parser parser = {.pass = pass, .next = lexemes};
    const struct statement *body = read_statements(&parser);
    if (parser.next->kind != LEXEME_END) {
        parser_refuse(&parser, "a statement");
    }
    return body;
}
