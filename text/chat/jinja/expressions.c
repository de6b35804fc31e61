/* The rules run from the tightest binding to the loosest. */
#include "text/chat/jinja/expressions.h"

#include "base/memory.h"

enum level {
    LEVEL_COMPARISON,
    LEVEL_SUM,
    LEVEL_JOIN,
    LEVEL_PRODUCT,
    LEVEL_UNARY,
};

static const struct {
    const char *word;
    enum level level;
    enum operation operation;
} operators[] = {
    {"==", LEVEL_COMPARISON, OPERATION_EQUAL},
    {"!=", LEVEL_COMPARISON, OPERATION_UNEQUAL},
    {"<", LEVEL_COMPARISON, OPERATION_LESS},
    {"<=", LEVEL_COMPARISON, OPERATION_AT_MOST},
    {">", LEVEL_COMPARISON, OPERATION_GREATER},
    {">=", LEVEL_COMPARISON, OPERATION_AT_LEAST},
    {"in", LEVEL_COMPARISON, OPERATION_IN},
    {"not", LEVEL_COMPARISON, OPERATION_NOT_IN},
    {"+", LEVEL_SUM, OPERATION_ADD},
    {"-", LEVEL_SUM, OPERATION_SUBTRACT},
    {"~", LEVEL_JOIN, OPERATION_JOIN},
    {"*", LEVEL_PRODUCT, OPERATION_MULTIPLY},
    {"/", LEVEL_PRODUCT, OPERATION_DIVIDE},
    {"//", LEVEL_PRODUCT, OPERATION_FLOOR_DIVIDE},
    {"%", LEVEL_PRODUCT, OPERATION_REMAINDER},
};

struct expression *parser_new_expression(struct parser *parser, enum expression_kind kind,
                                         const struct expression *left)
{
    struct expression *expression = pass_allocate(parser->pass, 1, sizeof *expression);
    *expression = (struct expression){.kind = kind, .line = parser->pass->line, .left = left};
    return expression;
}

static struct expression *new_literal(struct parser *parser, struct value value)
{
    struct expression *literal = parser_new_expression(parser, EXPRESSION_LITERAL, NULL);
    literal->literal = value;
    return literal;
}

/* Reads up to `close`. */
static const struct expression *read_items(struct parser *parser, const char *close,
                                           struct expression *(*read_item)(struct parser *parser))
{
    const struct expression *first = NULL;
    const struct expression **link = &first;
    while (!parser_take(parser, close)) {
        struct expression *item = read_item(parser);
        *link = item;
        link = &item->next;
        if (!parser_take(parser, ",")) {
            parser_expect(parser, close);
            break;
        }
    }
    return first;
}

static struct expression *read_entry(struct parser *parser)
{
    struct expression *key = parser_read_expression(parser);
    parser_expect(parser, ":");
    key->next = parser_read_expression(parser);

    struct expression *pair = parser_new_expression(parser, EXPRESSION_TUPLE, NULL);
    pair->items = key;
    return pair;
}

static struct expression *read_argument(struct parser *parser)
{
    struct jinja_span keyword = span_of("");
    if (parser->next->kind == LEXEME_NAME && span_is(parser->next[1].text, "=")) {
        keyword = parser_expect_name(parser);
        parser_expect(parser, "=");
    }

    struct expression *argument = parser_read_expression(parser);
    argument->keyword = keyword;
    return argument;
}

static bool sees_string(const struct parser *parser)
{
    return parser->next->literal.kind == VALUE_STRING;
}

static struct expression *read_literal(struct parser *parser)
{
    parser->pass->line = parser->next->line;
    if (!sees_string(parser)) {
        return new_literal(parser, (parser->next++)->literal);
    }

    struct composer text = {.pass = parser->pass};
    while (sees_string(parser)) {
        composer_add(&text, (parser->next++)->literal.text);
    }
    return new_literal(parser, value_string(composer_span(&text)));
}

struct expression *parser_read_variable(struct parser *parser)
{
    struct jinja_span name = parser_expect_name(parser);
    struct expression *variable = parser_new_expression(parser, EXPRESSION_NAME, NULL);
    variable->name = name;
    return variable;
}

static struct expression *read_name(struct parser *parser)
{
    if (parser_take(parser, "true") || parser_take(parser, "True")) {
        return new_literal(parser, value_boolean(true));
    }
    if (parser_take(parser, "false") || parser_take(parser, "False")) {
        return new_literal(parser, value_boolean(false));
    }
    if (parser_take(parser, "none") || parser_take(parser, "None")) {
        return new_literal(parser, value_none());
    }
    return parser_read_variable(parser);
}

static struct expression *read_primary(struct parser *parser)
{
    if (parser->next->kind == LEXEME_LITERAL) {
        return read_literal(parser);
    }
    if (parser->next->kind == LEXEME_NAME) {
        return read_name(parser);
    }

    struct expression *primary = NULL;
    if (parser_take(parser, "(")) {
        primary = parser_sees(parser, ")") ? parser_new_expression(parser, EXPRESSION_TUPLE, NULL)
                                           : parser_read_tuple(parser, parser_read_expression);
        parser_expect(parser, ")");
    } else if (parser_take(parser, "[")) {
        primary = parser_new_expression(parser, EXPRESSION_LIST, NULL);
        primary->items = read_items(parser, "]", parser_read_expression);
    } else if (parser_take(parser, "{")) {
        primary = parser_new_expression(parser, EXPRESSION_DICT, NULL);
        primary->items = read_items(parser, "}", read_entry);
    } else {
        parser_refuse(parser, "an expression");
    }
    return primary;
}

static struct expression *read_bound(struct parser *parser)
{
    bool is_missing = parser_sees(parser, ":") || parser_sees(parser, "]");
    return is_missing ? new_literal(parser, value_none()) : parser_read_expression(parser);
}

static struct expression *read_subscript(struct parser *parser, const struct expression *subject)
{
    struct expression *access = parser_new_expression(parser, EXPRESSION_ITEM, subject);
    struct expression *start = read_bound(parser);
    if (parser_take(parser, ":")) {
        struct expression *stop = read_bound(parser);
        stop->next =
            parser_take(parser, ":") ? read_bound(parser) : new_literal(parser, value_none());
        start->next = stop;
        access->kind = EXPRESSION_SLICE;
        access->items = start;
    } else {
        access->right = start;
    }
    parser_expect(parser, "]");
    return access;
}

static struct expression *read_dotted(struct parser *parser, const struct expression *subject)
{
    struct expression *access = parser_new_expression(parser, EXPRESSION_ATTRIBUTE, subject);
    if (parser->next->literal.kind == VALUE_INTEGER) {
        access->kind = EXPRESSION_ITEM;
        access->right = read_literal(parser);
    } else {
        access->name = parser_expect_name(parser);
    }
    return access;
}

static struct expression *read_postfixes(struct parser *parser, struct expression *subject)
{
    for (;;) {
        if (parser_take(parser, ".")) {
            subject = read_dotted(parser, subject);
        } else if (parser_take(parser, "[")) {
            subject = read_subscript(parser, subject);
        } else if (parser_take(parser, "(")) {
            subject = parser_new_expression(parser, EXPRESSION_CALL, subject);
            subject->items = read_items(parser, ")", read_argument);
        } else {
            return subject;
        }
    }
}

struct expression *parser_read_filters(struct parser *parser, struct expression *subject)
{
    while (parser_take(parser, "|")) {
        subject = parser_new_expression(parser, EXPRESSION_FILTER, subject);
        subject->name = parser_expect_name(parser);
        if (parser_take(parser, "(")) {
            subject->items = read_items(parser, ")", read_argument);
        }
    }
    return subject;
}

/* A test may take one argument without parentheses: `n is divisibleby 3`. */
static bool sees_bare_argument(const struct parser *parser)
{
    if (parser->next->kind == LEXEME_NAME) {
        return !parser_sees(parser, "else") && !parser_sees(parser, "or") &&
               !parser_sees(parser, "and");
    }
    return parser->next->kind == LEXEME_LITERAL || parser_sees(parser, "[") ||
           parser_sees(parser, "{");
}

static struct expression *read_test(struct parser *parser, const struct expression *subject)
{
    bool is_negated = parser_take(parser, "not");
    struct expression *test = parser_new_expression(parser, EXPRESSION_TEST, subject);
    test->name = parser_expect_name(parser);
    if (parser_take(parser, "(")) {
        test->items = read_items(parser, ")", read_argument);
    } else if (sees_bare_argument(parser)) {
        test->items = read_postfixes(parser, read_primary(parser));
    }
    return is_negated ? parser_new_expression(parser, EXPRESSION_NOT, test) : test;
}

static struct expression *read_signed(struct parser *parser)
{
    bool is_negative = parser_take(parser, "-");
    if (!is_negative && !parser_take(parser, "+")) {
        return read_postfixes(parser, read_primary(parser));
    }

    pass_enter(parser->pass);
    struct expression *sign = parser_new_expression(parser, EXPRESSION_SIGN, read_signed(parser));
    sign->literal = value_integer(is_negative ? -1 : 1);
    pass_leave(parser->pass);
    return sign;
}

static struct expression *read_unary(struct parser *parser)
{
    struct expression *subject = parser_read_filters(parser, read_signed(parser));
    while (parser_take(parser, "is")) {
        subject = parser_read_filters(parser, read_test(parser, subject));
    }
    if (parser_take(parser, "**")) {
        pass_fail(parser->pass, "the operator \"**\" is not supported");
    }
    return subject;
}

static struct expression *read_binary(struct parser *parser, enum level level);

/* Reads an operator of this level and its right side; NULL when none is next. */
static struct expression *read_operation(struct parser *parser, enum level level,
                                         const struct expression *left)
{
    for (size_t i = 0; i < ARRAY_LENGTH(operators); i++) {
        if (operators[i].level == level && parser_take(parser, operators[i].word)) {
            struct expression *binary = parser_new_expression(parser, EXPRESSION_BINARY, left);
            binary->operation = operators[i].operation;
            if (binary->operation == OPERATION_NOT_IN) {
                parser_expect(parser, "in");
            }
            binary->right = read_binary(parser, level + 1);
            return binary;
        }
    }
    return NULL;
}

static struct expression *read_binary(struct parser *parser, enum level level)
{
    if (level == LEVEL_UNARY) {
        return read_unary(parser);
    }

    struct expression *left = read_binary(parser, level + 1);
    for (;;) {
        struct expression *binary = read_operation(parser, level, left);
        if (binary == NULL) {
            return left;
        }
        left = binary;
    }
}

static struct expression *read_comparison(struct parser *parser)
{
    struct expression *left = read_binary(parser, LEVEL_SUM);
    struct expression *link = read_operation(parser, LEVEL_COMPARISON, NULL);
    if (link == NULL) {
        return left;
    }

    struct expression *chain = parser_new_expression(parser, EXPRESSION_CHAIN, left);
    chain->items = link;
    while (link != NULL) {
        struct expression *next = read_operation(parser, LEVEL_COMPARISON, NULL);
        link->next = next;
        link = next;
    }
    return chain;
}

static struct expression *read_not(struct parser *parser)
{
    pass_enter(parser->pass);
    struct expression *expression =
        parser_take(parser, "not") ? parser_new_expression(parser, EXPRESSION_NOT, read_not(parser))
                                   : read_comparison(parser);
    pass_leave(parser->pass);
    return expression;
}

static struct expression *read_and(struct parser *parser)
{
    struct expression *left = read_not(parser);
    while (parser_take(parser, "and")) {
        left = parser_new_expression(parser, EXPRESSION_AND, left);
        left->right = read_not(parser);
    }
    return left;
}

struct expression *parser_read_condition(struct parser *parser)
{
    struct expression *left = read_and(parser);
    while (parser_take(parser, "or")) {
        left = parser_new_expression(parser, EXPRESSION_OR, left);
        left->right = read_and(parser);
    }
    return left;
}

struct expression *parser_read_expression(struct parser *parser)
{
    pass_enter(parser->pass);
    struct expression *left = parser_read_condition(parser);
    while (parser_take(parser, "if")) {
        left = parser_new_expression(parser, EXPRESSION_CHOICE, left);
        left->condition = parser_read_condition(parser);
        if (parser_take(parser, "else")) {
            left->right = parser_read_expression(parser);
        }
    }
    pass_leave(parser->pass);
    return left;
}

struct expression *parser_read_tuple(struct parser *parser,
                                     struct expression *(*read_item)(struct parser *parser))
{
    struct expression *item = read_item(parser);
    if (!parser_sees(parser, ",")) {
        return item;
    }

    struct expression *tuple = parser_new_expression(parser, EXPRESSION_TUPLE, NULL);
    tuple->items = item;
    while (parser_take(parser, ",") && parser->next->kind != LEXEME_CLOSE &&
           !parser_sees(parser, ")")) {
        struct expression *next = read_item(parser);
        item->next = next;
        item = next;
    }
    return tuple;
}
