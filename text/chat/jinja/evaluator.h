/* Walks a template's tree. evaluator.c finds the values of expressions, and statements.c runs
 * statements. */
#pragma once

#include "text/chat/jinja/builtins.h"
#include "text/chat/jinja/syntax.h"

/* The template, each turn of a loop, each block and each call of a macro has a scope, and `set`
 * changes only the innermost. An `if` has none. */
struct scope {
    struct pass *pass;
    const struct scope *outer;
    struct dict variables;
};

struct macro {
    const struct statement *definition;
    const struct scope *scope;
};

struct value evaluator_evaluate(const struct scope *scope, const struct expression *expression);

/* Runs statements in a new scope inside `outer`, and returns their text. */
struct span evaluator_render(const struct scope *outer, const struct statement *body);

struct value evaluator_call_macro(const struct macro *macro, const struct arguments *arguments);
