/* How filters, tests, methods and functions are declared, and how their arguments are bound. */
#pragma once

#include "text/chat/jinja/value.h"

enum {
    BUILTIN_PARAMETER_LIMIT = 4
};

struct jinja_arguments {
    struct list positional;
    struct dict named;
};

struct invocation {
    struct jinja_pass *pass;
    const char *name;
    struct value self; /* what is filtered or tested, or the method's object */
    struct value given[BUILTIN_PARAMETER_LIMIT]; /* by parameter; absent when left out */
    const struct jinja_arguments *arguments;     /* as they were written */
    int variant;
};

struct builtin {
    const char *name; /* NULL ends a table */
    struct value (*run)(const struct invocation *call);
    const char *parameters[BUILTIN_PARAMETER_LIMIT];
    int required;
    int variant;      /* tells apart the rows that share `run` */
    bool is_variadic; /* it reads `arguments` itself */
};

/* NULL when the table has no such row. */
const struct builtin *builtin_find(struct jinja_pass *pass, const struct builtin *table,
                                   struct jinja_span name);

struct value builtin_call(struct jinja_pass *pass, const struct builtin *builtin, struct value self,
                          const struct jinja_arguments *arguments);

/* As builtin_find, but a missing row fails the pass. `noun` is such as "filter". */
const struct builtin *builtin_require(struct jinja_pass *pass, const struct builtin *table,
                                      const char *noun, struct jinja_span name);
