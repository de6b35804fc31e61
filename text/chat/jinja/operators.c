#include "text/chat/jinja/operators.h"

#include <math.h>

#include "text/chat/jinja/compare.h"
#include "text/chat/jinja/markup.h"
#include "text/chat/jinja/print.h"

static bool contains(struct jinja_pass *pass, struct value whole, struct value part)
{
    if (whole.kind == VALUE_STRING) {
        struct jinja_span wanted = value_as_string(pass, part);
        pass_spend_bytes(pass, whole.text.size);
        return wanted.size == 0 || span_find(whole.text, wanted) < whole.text.size;
    }
    if (whole.kind == VALUE_DICT) {
        return dict_find(pass, whole.dict, part) != NULL;
    }

    struct list elements = value_elements(pass, whole);
    for (size_t i = 0; i < elements.count; i++) {
        if (compare_equal(pass, elements.items[i], part)) {
            return true;
        }
    }
    return false;
}

static struct value join(struct jinja_pass *pass, struct value left, struct value right)
{
    struct jinja_span head = print_to_span(pass, left);
    struct jinja_span tail = print_to_span(pass, right);

    struct composer text = {.pass = pass, .capacity = head.size + tail.size};
    text.bytes = pass_allocate(pass, text.capacity, 1);
    composer_add(&text, head);
    composer_add(&text, tail);
    return value_string(composer_span(&text));
}

static void extend(struct jinja_pass *pass, struct list *list, const struct list *more)
{
    pass_spend(pass, 1);
    for (size_t i = 0; i < more->count; i++) {
        list_add(pass, list, more->items[i]);
    }
}

static struct value concatenate(struct jinja_pass *pass, struct value left, struct value right)
{
    if (left.kind != right.kind) {
        value_refuse(pass, right, value_kind_name(left));
    }
    if (left.is_markup || right.is_markup) {
        return markup_mark(pass, join(pass, markup_escape(pass, left), markup_escape(pass, right)));
    }
    if (left.kind == VALUE_STRING) {
        return join(pass, left, right);
    }

    struct list list = {0};
    extend(pass, &list, left.list);
    extend(pass, &list, right.list);
    return value_sequence(pass, left.kind, list);
}

static struct value repeat(struct jinja_pass *pass, struct value sequence, struct value times)
{
    int64_t count = value_as_integer(pass, times);
    if (sequence.kind == VALUE_STRING) {
        struct composer text = {.pass = pass};
        for (int64_t i = 0; i < count; i++) {
            composer_add(&text, sequence.text);
        }
        return value_string_like(sequence, composer_span(&text));
    }

    struct list list = {0};
    for (int64_t i = 0; i < count; i++) {
        extend(pass, &list, sequence.list);
    }
    return value_sequence(pass, sequence.kind, list);
}

static int64_t calculate_integer(struct jinja_pass *pass, enum operation operation, int64_t a,
                                 int64_t b)
{
    int64_t result = 0;
    bool overflows = false;
    if (operation == OPERATION_ADD) {
        overflows = __builtin_add_overflow(a, b, &result);
    } else if (operation == OPERATION_SUBTRACT) {
        overflows = __builtin_sub_overflow(a, b, &result);
    } else if (operation == OPERATION_MULTIPLY) {
        overflows = __builtin_mul_overflow(a, b, &result);
    } else if (a == INT64_MIN && b == -1) {
        overflows = true;
    } else if (b == 0) {
        pass_fail(pass, "division by zero");
    } else {
        /* C rounds towards zero, and Python downwards. */
        bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
        int64_t remainder = a % b + (rounded_up ? b : 0);
        result = operation == OPERATION_REMAINDER ? remainder : a / b - rounded_up;
    }

    if (overflows) {
        pass_fail(pass, "integers of more than 64 bits are not supported");
    }
    return result;
}

static double calculate_float(struct jinja_pass *pass, enum operation operation, double a, double b)
{
    switch (operation) {
    case OPERATION_ADD:
        return a + b;
    case OPERATION_SUBTRACT:
        return a - b;
    case OPERATION_MULTIPLY:
        return a * b;
    case OPERATION_DIVIDE:
        if (b == 0) {
            pass_fail(pass, "division by zero");
        }
        return a / b;
    default:
        pass_fail(pass, "// and %% are not supported for floats");
    }
}

static struct value calculate(struct jinja_pass *pass, enum operation operation, struct value left,
                              struct value right)
{
    if (left.kind == VALUE_STRING || value_is_list_or_tuple(left)) {
        if (operation == OPERATION_ADD) {
            return concatenate(pass, left, right);
        }
        if (operation == OPERATION_MULTIPLY) {
            return repeat(pass, left, right);
        }
        if (operation == OPERATION_REMAINDER && left.kind == VALUE_STRING) {
            pass_fail(pass, "formatting a string with %% is not supported");
        }
    }
    if (operation == OPERATION_MULTIPLY &&
        (right.kind == VALUE_STRING || value_is_list_or_tuple(right))) {
        return repeat(pass, right, left);
    }
    if (value_is_integer(left) && value_is_integer(right) && operation != OPERATION_DIVIDE) {
        return value_integer(calculate_integer(pass, operation, left.integer, right.integer));
    }

    double a = value_as_float(pass, left);
    double result = calculate_float(pass, operation, a, value_as_float(pass, right));
    if (!isfinite(result)) {
        pass_fail(pass, "infinite numbers are not supported");
    }
    return value_float(result);
}

struct value operator_apply(struct jinja_pass *pass, enum operation operation, struct value left,
                            struct value right)
{
    switch (operation) {
    case OPERATION_EQUAL:
        return value_boolean(compare_equal(pass, left, right));
    case OPERATION_UNEQUAL:
        return value_boolean(!compare_equal(pass, left, right));
    case OPERATION_LESS:
        return value_boolean(compare_order(pass, left, right) < 0);
    case OPERATION_AT_MOST:
        return value_boolean(compare_order(pass, left, right) <= 0);
    case OPERATION_GREATER:
        return value_boolean(compare_order(pass, left, right) > 0);
    case OPERATION_AT_LEAST:
        return value_boolean(compare_order(pass, left, right) >= 0);
    case OPERATION_IN:
        return value_boolean(contains(pass, right, left));
    case OPERATION_NOT_IN:
        return value_boolean(!contains(pass, right, left));
    case OPERATION_JOIN:
        return join(pass, left, right);
    default:
        return calculate(pass, operation, left, right);
    }
}
