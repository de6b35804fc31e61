#include "text/chat/jinja/tests.h"

#include "text/chat/jinja/operators.h"

static struct value has_kind(const struct invocation *call)
{
    return value_boolean((int)call->self.kind == call->variant);
}

static struct value is_defined(const struct invocation *call)
{
    return value_boolean(call->self.kind != VALUE_UNDEFINED);
}

static struct value is_exactly(const struct invocation *call)
{
    return value_boolean(call->self.kind == VALUE_BOOLEAN && call->self.integer == call->variant);
}

static struct value is_number(const struct invocation *call)
{
    return value_boolean(value_is_number(call->self));
}

static struct value is_iterable(const struct invocation *call)
{
    return value_boolean(value_is_iterable(call->self));
}

/* Whatever has both a length and items, as dicts and undefined values do too. */
static struct value is_sequence(const struct invocation *call)
{
    enum value_kind kind = call->self.kind;
    return value_boolean(value_is_iterable(call->self) && kind != VALUE_VIEW &&
                         kind != VALUE_GENERATOR && kind != VALUE_LOOP);
}

static struct value leaves_remainder(const struct invocation *call)
{
    struct value divisor = call->given[0].kind != VALUE_ABSENT ? call->given[0] : value_integer(2);
    struct value remainder = operator_apply(call->pass, OPERATION_REMAINDER, call->self, divisor);
    return value_boolean(remainder.integer == call->variant);
}

static struct value compare(const struct invocation *call)
{
    return operator_apply(call->pass, (enum operation)call->variant, call->self, call->given[0]);
}

#define COMPARISON(word, operation)                                                                \
    {                                                                                              \
        .name = (word), .run = compare, .parameters = {"other"}, .required = 1,                    \
        .variant = (operation)                                                                     \
    }

static const struct builtin tests[] = {
    {.name = "defined", .run = is_defined},
    {.name = "undefined", .run = has_kind, .variant = VALUE_UNDEFINED},
    {.name = "none", .run = has_kind, .variant = VALUE_NONE},
    {.name = "string", .run = has_kind, .variant = VALUE_STRING},
    {.name = "mapping", .run = has_kind, .variant = VALUE_DICT},
    {.name = "boolean", .run = has_kind, .variant = VALUE_BOOLEAN},
    {.name = "integer", .run = has_kind, .variant = VALUE_INTEGER},
    {.name = "float", .run = has_kind, .variant = VALUE_FLOAT},
    {.name = "true", .run = is_exactly, .variant = true},
    {.name = "false", .run = is_exactly, .variant = false},
    {.name = "number", .run = is_number},
    {.name = "iterable", .run = is_iterable},
    {.name = "sequence", .run = is_sequence},
    {.name = "even", .run = leaves_remainder, .variant = 0},
    {.name = "odd", .run = leaves_remainder, .variant = 1},
    {.name = "divisibleby", .run = leaves_remainder, .parameters = {"num"}, .required = 1},
    {.name = "in", .run = compare, .parameters = {"seq"}, .required = 1, .variant = OPERATION_IN},
    COMPARISON("equalto", OPERATION_EQUAL),
    COMPARISON("eq", OPERATION_EQUAL),
    COMPARISON("==", OPERATION_EQUAL),
    COMPARISON("ne", OPERATION_UNEQUAL),
    COMPARISON("!=", OPERATION_UNEQUAL),
    COMPARISON("lt", OPERATION_LESS),
    COMPARISON("le", OPERATION_AT_MOST),
    COMPARISON("gt", OPERATION_GREATER),
    COMPARISON("ge", OPERATION_AT_LEAST),
    {0},
};

struct value tests_call(struct jinja_pass *pass, struct jinja_span name, struct value self,
                        const struct jinja_arguments *arguments)
{
    return builtin_call(pass, builtin_require(pass, tests, "test", name), self, arguments);
}
