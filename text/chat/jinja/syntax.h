/* The tree of a compiled template. Lists are chained through `next`, and an empty one is NULL. */
#pragma once

#include "text/chat/jinja/operators.h"

enum expression_kind {
    EXPRESSION_LITERAL,   /* literal */
    EXPRESSION_NAME,      /* name */
    EXPRESSION_LIST,      /* [items] */
    EXPRESSION_TUPLE,     /* (items) */
    EXPRESSION_DICT,      /* {items}, each a tuple of key and value */
    EXPRESSION_ATTRIBUTE, /* left.name */
    EXPRESSION_ITEM,      /* left[right] */
    EXPRESSION_SLICE,     /* left[items], of which there are three */
    EXPRESSION_CALL,      /* left(items) */
    EXPRESSION_FILTER,    /* left | name(items) */
    EXPRESSION_TEST,      /* left is name(items) */
    EXPRESSION_NOT,       /* not left */
    EXPRESSION_AND,       /* left and right */
    EXPRESSION_OR,        /* left or right */
    EXPRESSION_SIGN,      /* left, a number, times literal */
    EXPRESSION_BINARY,    /* left operation right */
    EXPRESSION_CHAIN,     /* left, compared by each of items' operation with its right */
    EXPRESSION_CHOICE,    /* left if condition else right, which may be NULL */
    EXPRESSION_BLOCK,     /* the text that body renders */
};

struct expression {
    enum expression_kind kind;
    enum operation operation;
    int line;
    struct jinja_span name;
    struct jinja_span keyword; /* of an argument that is passed by name; otherwise of size 0 */
    struct value literal;
    const struct expression *left;
    const struct expression *right;
    const struct expression *condition;
    const struct expression *items;
    const struct statement *body;
    const struct expression *next;
};

enum statement_kind {
    STATEMENT_PRINT, /* subject */
    STATEMENT_IF,    /* if condition, body; else otherwise */
    STATEMENT_FOR,   /* for target in subject if condition, body; else otherwise */
    STATEMENT_SET,   /* set target = subject */
    STATEMENT_MACRO, /* macro target(parameters), body */
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
};

struct statement {
    enum statement_kind kind;
    int line;
    const struct expression *target; /* a name, a tuple of targets, or a namespace's attribute */
    const struct expression *subject;
    const struct expression *condition;
    const struct expression *parameters; /* names, each with any default as its right */
    const struct statement *body;
    const struct statement *otherwise;
    const struct statement *next;
};
