#include "text/chat/jinja/operators.h"

#include <math.h>
#include <string.h>

#include "text/chat/jinja/print.h"

static bool is_list_or_tuple(struct value value)
{
    return value.kind == VALUE_LIST || value.kind == VALUE_TUPLE;
}

static int order_numbers(struct pass *pass, struct value left, struct value right)
{
    if (value_is_integer(left) && value_is_integer(right)) {
        return (left.integer > right.integer) - (left.integer < right.integer);
    }
    double a = value_as_float(pass, left);
    double b = value_as_float(pass, right);
    return (a > b) - (a < b);
}

static size_t count_equal_items(struct pass *pass, const struct list *left,
                                const struct list *right)
{
    size_t count = 0;
    pass_enter(pass);
    while (count < left->count && count < right->count &&
           operator_equal(pass, left->items[count], right->items[count])) {
        count++;
    }
    pass_leave(pass);
    return count;
}

static bool dicts_equal(struct pass *pass, const struct dict *left, const struct dict *right)
{
    bool equal = left->keys.count == right->keys.count;
    pass_enter(pass);
    for (size_t i = 0; equal && i < left->keys.count; i++) {
        const struct value *other = dict_find(pass, right, left->keys.items[i]);
        equal = other != NULL && operator_equal(pass, left->values.items[i], *other);
    }
    pass_leave(pass);
    return equal;
}

bool operator_equal(struct pass *pass, struct value left, struct value right)
{
    pass_spend(pass, 1);
    if (value_is_number(left) && value_is_number(right)) {
        return order_numbers(pass, left, right) == 0;
    }
    if (left.kind != right.kind) {
        return false;
    }

    switch (left.kind) {
    case VALUE_UNDEFINED:
    case VALUE_NONE:
        return true;
    case VALUE_STRING:
        if (left.text.size == right.text.size) {
            pass_spend_bytes(pass, left.text.size);
        }
        return span_equal(left.text, right.text);
    case VALUE_LIST:
    case VALUE_TUPLE:
    case VALUE_RANGE:
        return left.list->count == right.list->count &&
               count_equal_items(pass, left.list, right.list) == left.list->count;
    case VALUE_DICT:
        return dicts_equal(pass, left.dict, right.dict);
    default:
        pass_fail(pass, "comparing %s with another is not supported", value_kind_name(left));
    }
}

static int order_sizes(size_t left, size_t right)
{
    return (left > right) - (left < right);
}

/* Negative, zero or positive, for two numbers, strings, lists or tuples. */
static int order_of(struct pass *pass, struct value left, struct value right)
{
    if (value_is_number(left)) {
        return order_numbers(pass, left, right);
    }
    if (left.kind != VALUE_STRING && !is_list_or_tuple(left)) {
        value_refuse(pass, left, "something with an order");
    }
    if (left.kind != right.kind) {
        value_refuse(pass, right, value_kind_name(left));
    }

    if (left.kind == VALUE_STRING) {
        size_t shared = left.text.size < right.text.size ? left.text.size : right.text.size;
        pass_spend_bytes(pass, shared);
        int order = memcmp(left.text.bytes, right.text.bytes, shared);
        return order != 0 ? order : order_sizes(left.text.size, right.text.size);
    }

    size_t same = count_equal_items(pass, left.list, right.list);
    if (same == left.list->count || same == right.list->count) {
        return order_sizes(left.list->count, right.list->count);
    }
    pass_enter(pass);
    int order = order_of(pass, left.list->items[same], right.list->items[same]);
    pass_leave(pass);
    return order;
}

struct list operator_sorted_pairs(struct pass *pass, const struct dict *dict)
{
    /* By insertion: a comparison may fail the pass, which must not jump out of qsort. */
    struct list pairs = dict_pairs(pass, dict);
    for (size_t i = 1; i < pairs.count; i++) {
        struct value pair = pairs.items[i];
        size_t place = i;
        while (place > 0 && order_of(pass, pair, pairs.items[place - 1]) < 0) {
            pairs.items[place] = pairs.items[place - 1];
            place--;
        }
        pairs.items[place] = pair;
    }
    return pairs;
}

static bool contains(struct pass *pass, struct value whole, struct value part)
{
    if (whole.kind == VALUE_STRING) {
        struct span wanted = value_as_string(pass, part);
        pass_spend_bytes(pass, whole.text.size);
        return wanted.size == 0 || span_find(whole.text, wanted) < whole.text.size;
    }
    if (whole.kind == VALUE_DICT) {
        return dict_find(pass, whole.dict, part) != NULL;
    }

    struct list elements = value_elements(pass, whole);
    for (size_t i = 0; i < elements.count; i++) {
        if (operator_equal(pass, elements.items[i], part)) {
            return true;
        }
    }
    return false;
}

static struct value join(struct pass *pass, struct value left, struct value right)
{
    struct span head = print_to_span(pass, left);
    struct span tail = print_to_span(pass, right);

    struct composer text = {.pass = pass, .capacity = head.size + tail.size};
    text.bytes = pass_allocate(pass, text.capacity, 1);
    composer_add(&text, head);
    composer_add(&text, tail);
    return value_string(composer_span(&text));
}

static void extend(struct pass *pass, struct list *list, const struct list *more)
{
    pass_spend(pass, 1);
    for (size_t i = 0; i < more->count; i++) {
        list_add(pass, list, more->items[i]);
    }
}

static struct value concatenate(struct pass *pass, struct value left, struct value right)
{
    if (left.kind != right.kind) {
        value_refuse(pass, right, value_kind_name(left));
    }
    if (left.kind == VALUE_STRING) {
        return join(pass, left, right);
    }

    struct list list = {0};
    extend(pass, &list, left.list);
    extend(pass, &list, right.list);
    return value_sequence(pass, left.kind, list);
}

static struct value repeat(struct pass *pass, struct value sequence, struct value times)
{
    int64_t count = value_as_integer(pass, times);
    if (sequence.kind == VALUE_STRING) {
        struct composer text = {.pass = pass};
        for (int64_t i = 0; i < count; i++) {
            composer_add(&text, sequence.text);
        }
        return value_string(composer_span(&text));
    }

    struct list list = {0};
    for (int64_t i = 0; i < count; i++) {
        extend(pass, &list, sequence.list);
    }
    return value_sequence(pass, sequence.kind, list);
}

static int64_t calculate_integer(struct pass *pass, enum operation operation, int64_t a, int64_t b)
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

static double calculate_float(struct pass *pass, enum operation operation, double a, double b)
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

static struct value calculate(struct pass *pass, enum operation operation, struct value left,
                              struct value right)
{
    if (left.kind == VALUE_STRING || is_list_or_tuple(left)) {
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
        (right.kind == VALUE_STRING || is_list_or_tuple(right))) {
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

struct value operator_apply(struct pass *pass, enum operation operation, struct value left,
                            struct value right)
{
    switch (operation) {
    case OPERATION_EQUAL:
        return value_boolean(operator_equal(pass, left, right));
    case OPERATION_UNEQUAL:
        return value_boolean(!operator_equal(pass, left, right));
    case OPERATION_LESS:
        return value_boolean(order_of(pass, left, right) < 0);
    case OPERATION_AT_MOST:
        return value_boolean(order_of(pass, left, right) <= 0);
    case OPERATION_GREATER:
        return value_boolean(order_of(pass, left, right) > 0);
    case OPERATION_AT_LEAST:
        return value_boolean(order_of(pass, left, right) >= 0);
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
