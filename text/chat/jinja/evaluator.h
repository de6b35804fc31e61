/* Runs a template by walking its tree. */
#pragma once

#include "text/chat/jinja/syntax.h"

/* The template, each turn of a loop, each block and each call of a macro has a scope, and `set`
 * changes only the innermost. An `if` has none. */
struct scope {
    struct jinja_pass *pass;
    const struct scope *outer;
    struct dict variables;
};

/* Runs statements in a new scope inside `outer`, and returns their text. */
struct jinja_span evaluator_render(const struct scope *outer, const struct statement *body);
