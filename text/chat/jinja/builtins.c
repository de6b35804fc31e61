#include "text/chat/jinja/builtins.h"

const struct builtin *builtin_find(struct jinja_pass *pass, const struct builtin *table,
                                   struct jinja_span name)
{
    for (const struct builtin *row = table; row != NULL && row->name != NULL; row++) {
        pass_spend(pass, 1);
        if (span_is(name, row->name)) {
            return row;
        }
    }
    return NULL;
}

static size_t find_parameter(struct jinja_pass *pass, const struct builtin *builtin,
                             struct jinja_span name)
{
    for (size_t i = 0; i < BUILTIN_PARAMETER_LIMIT && builtin->parameters[i] != NULL; i++) {
        if (span_is(name, builtin->parameters[i])) {
            return i;
        }
    }
    pass_fail(pass, "the argument \"%s\" of \"%s\" is not supported", span_to_string(pass, name),
              builtin->name);
}

static void bind_arguments(const struct builtin *builtin, struct invocation *call)
{
    const struct list *positional = &call->arguments->positional;
    for (size_t i = 0; i < positional->count; i++) {
        if (i >= BUILTIN_PARAMETER_LIMIT || builtin->parameters[i] == NULL) {
            pass_fail(call->pass, "too many arguments for \"%s\"", builtin->name);
        }
        call->given[i] = positional->items[i];
    }

    const struct dict *named = &call->arguments->named;
    for (size_t i = 0; i < named->keys.count; i++) {
        size_t place = find_parameter(call->pass, builtin, named->keys.items[i].text);
        if (place < positional->count) {
            pass_fail(call->pass, "\"%s\" is given \"%s\" twice", builtin->name,
                      builtin->parameters[place]);
        }
        call->given[place] = named->values.items[i];
    }

    for (int i = 0; i < builtin->required; i++) {
        if (call->given[i].kind == VALUE_ABSENT) {
            pass_fail(call->pass, "\"%s\" needs the argument \"%s\"", builtin->name,
                      builtin->parameters[i]);
        }
    }
}

struct value builtin_call(struct jinja_pass *pass, const struct builtin *builtin, struct value self,
                          const struct jinja_arguments *arguments)
{
    struct invocation call = {.pass = pass,
                              .name = builtin->name,
                              .self = self,
                              .arguments = arguments,
                              .variant = builtin->variant};
    if (!builtin->is_variadic) {
        bind_arguments(builtin, &call);
    }

    pass_enter(pass);
    struct value result = builtin->run(&call);
    pass_leave(pass);
    return result;
}

const struct builtin *builtin_require(struct jinja_pass *pass, const struct builtin *table,
                                      const char *noun, struct jinja_span name)
{
    const struct builtin *builtin = builtin_find(pass, table, name);
    if (builtin == NULL) {
        pass_fail(pass, "the %s \"%s\" is not supported", noun, span_to_string(pass, name));
    }
    return builtin;
}
