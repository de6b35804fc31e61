#include "text/chat/jinja/compare.h"

#include <string.h>

static int order_numbers(struct jinja_pass *pass, struct value left, struct value right)
{
    if (value_is_integer(left) && value_is_integer(right)) {
        return (left.integer > right.integer) - (left.integer < right.integer);
    }
    double a = value_as_float(pass, left);
    double b = value_as_float(pass, right);
    return (a > b) - (a < b);
}

static size_t count_equal_items(struct jinja_pass *pass, const struct list *left,
                                const struct list *right)
{
    size_t count = 0;
    pass_enter(pass);
    while (count < left->count && count < right->count &&
           compare_equal(pass, left->items[count], right->items[count])) {
        count++;
    }
    pass_leave(pass);
    return count;
}

static bool dicts_equal(struct jinja_pass *pass, const struct dict *left, const struct dict *right)
{
    bool equal = left->keys.count == right->keys.count;
    pass_enter(pass);
    for (size_t i = 0; equal && i < left->keys.count; i++) {
        const struct value *other = dict_find(pass, right, left->keys.items[i]);
        equal = other != NULL && compare_equal(pass, left->values.items[i], *other);
    }
    pass_leave(pass);
    return equal;
}

bool compare_equal(struct jinja_pass *pass, struct value left, struct value right)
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

int compare_order(struct jinja_pass *pass, struct value left, struct value right)
{
    if (value_is_number(left)) {
        return order_numbers(pass, left, right);
    }
    if (left.kind != VALUE_STRING && !value_is_list_or_tuple(left)) {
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
    int order = compare_order(pass, left.list->items[same], right.list->items[same]);
    pass_leave(pass);
    return order;
}

struct list dict_sorted_pairs(struct jinja_pass *pass, const struct dict *dict)
{
    /* By insertion: a comparison may fail the pass, which must not jump out of qsort. */
    struct list pairs = dict_pairs(pass, dict);
    for (size_t i = 1; i < pairs.count; i++) {
        struct value pair = pairs.items[i];
        size_t place = i;
        while (place > 0 && compare_order(pass, pair, pairs.items[place - 1]) < 0) {
            pairs.items[place] = pairs.items[place - 1];
            place--;
        }
        pairs.items[place] = pair;
    }
    return pairs;
}

struct value *dict_find(struct jinja_pass *pass, const struct dict *dict, struct value key)
{
    if (key.kind == VALUE_LIST || key.kind == VALUE_DICT) {
        value_refuse(pass, key, "a key");
    }
    for (size_t i = 0; i < dict->keys.count; i++) {
        if (compare_equal(pass, dict->keys.items[i], key)) {
            return &dict->values.items[i];
        }
    }
    return NULL;
}

void dict_set(struct jinja_pass *pass, struct dict *dict, struct value key, struct value item)
{
    struct value *found = dict_find(pass, dict, key);
    if (found != NULL) {
        *found = item;
    } else {
        list_add(pass, &dict->keys, key);
        list_add(pass, &dict->values, item);
    }
}
