/* Jinja's tests: `value is name(argument)`. */
#include "text/chat/jinja/builtins.h"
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

const struct builtin builtin_tests[] = {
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
    {.name = "divisibleby",
     .run = leaves_remainder,
     .parameters = {"num"},
     .required = 1,
     .variant = 0},
    {.name = "in", .run = compare, .parameters = {"seq"}, .required = 1, .variant = OPERATION_IN},
    {.name = "equalto",
     .run = compare,
     .parameters = {"other"},
     .required = 1,
     .variant = OPERATION_EQUAL},
    {.name = "eq",
     .run = compare,
     .parameters = {"other"},
     .required = 1,
     .variant = OPERATION_EQUAL},
    {.name = "==",
     .run = compare,
     .parameters = {"other"},
     .required = 1,
     .variant = OPERATION_EQUAL},
    {.name = "ne",
     .run = compare,
     .parameters = {"other"},
     .required = 1,
     .variant = OPERATION_UNEQUAL},
    {.name = "!=",
     .run = compare,
     .parameters = {"other"},
     .required = 1,
     .variant = OPERATION_UNEQUAL},
    {.name = "lt",
     .run = compare,
     .parameters = {"other"},
     .required = 1,
     .variant = OPERATION_LESS},
    {.name = "le",
     .run = compare,
     .parameters = {"other"},
     .required = 1,
     .variant = OPERATION_AT_MOST},
    {.name = "gt",
     .run = compare,
     .parameters = {"other"},
     .required = 1,
     .variant = OPERATION_GREATER},
    {.name = "ge",
     .run = compare,
     .parameters = {"other"},
     .required = 1,
     .variant = OPERATION_AT_LEAST},
    {0},
};
