/* Filters, tests, methods and functions. Each kind is a table in a file of its own. */
#pragma once

#include "text/chat/jinja/value.h"

enum {
    BUILTIN_PARAMETER_LIMIT = 4
};

struct arguments {
    struct list positional;
    struct dict named;
};

struct invocation {
    struct pass *pass;
    struct value self;                           /* what is filtered, tested or asked */
    struct value given[BUILTIN_PARAMETER_LIMIT]; /* by parameter; absent when left out */
    const struct arguments *arguments;           /* as they were written */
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

extern const struct builtin builtin_filters[];
extern const struct builtin builtin_tests[];
extern const struct builtin builtin_functions[];
extern const struct builtin builtin_string_methods[];
extern const struct builtin builtin_dict_methods[];

/* NULL when the table has no such row. */
const struct builtin *builtin_find(struct pass *pass, const struct builtin *table,
                                   struct span name);

struct value builtin_call(struct pass *pass, const struct builtin *builtin, struct value self,
                          const struct arguments *arguments);

/* These call by name, and refuse a name that they do not know. */
struct value builtin_filter(struct pass *pass, struct span name, struct value self,
                            const struct arguments *arguments);
struct value builtin_test(struct pass *pass, struct span name, struct value self,
                          const struct arguments *arguments);
struct value builtin_method(struct pass *pass, struct span name, struct value self,
                            const struct arguments *arguments);
