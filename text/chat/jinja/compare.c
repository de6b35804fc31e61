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

struct sort {
    struct jinja_pass *pass;
    const struct value *keys;
    bool is_reversed;
    size_t *spare;
};

static bool comes_before(const struct sort *sort, size_t left, size_t right)
{
    pass_spend(sort->pass, 1);
    int order = compare_order(sort->pass, sort->keys[left], sort->keys[right]);
    return sort->is_reversed ? order > 0 : order < 0;
}

/* Not qsort, out of which a comparison that fails the pass must not jump. */
static void merge_sort(const struct sort *sort, size_t *places, size_t count)
{
    if (count < 2) {
        return;
    }
    size_t half = count / 2;
    merge_sort(sort, places, half);
    merge_sort(sort, places + half, count - half);

    size_t left = 0;
    size_t right = half;
    for (size_t i = 0; i < count; i++) {
        bool takes_right =
            left == half || (right < count && comes_before(sort, places[right], places[left]));
        sort->spare[i] = takes_right ? places[right++] : places[left++];
    }
    memcpy(places, sort->spare, count * sizeof *places);
}

struct list compare_sort(struct jinja_pass *pass, struct list items, struct list keys,
                         bool is_reversed)
{
    size_t *places = pass_allocate(pass, items.count, sizeof *places);
    for (size_t i = 0; i < items.count; i++) {
        places[i] = i;
    }
    size_t *spare = pass_allocate(pass, items.count, sizeof *spare);
    merge_sort(&(struct sort){pass, keys.items, is_reversed, spare}, places, items.count);

    struct list sorted = {0};
    for (size_t i = 0; i < items.count; i++) {
        list_add(pass, &sorted, items.items[places[i]]);
    }
    return sorted;
}

struct list dict_sorted_pairs(struct jinja_pass *pass, const struct dict *dict)
{
    return compare_sort(pass, dict_pairs(pass, dict), dict->keys, false);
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
