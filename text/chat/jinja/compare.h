/* Python's equality and order, and the operations on dicts that compare keys. */
#pragma once

#include "text/chat/jinja/value.h"

bool compare_equal(struct jinja_pass *pass, struct value left, struct value right);

/* Negative, zero or positive, for two numbers, strings, lists or tuples. */
int compare_order(struct jinja_pass *pass, struct value left, struct value right);

/* A new list of the items in the order of their keys, of which each has one. Items with equal keys
 * keep their order, even in reverse. */
struct list compare_sort(struct jinja_pass *pass, struct list items, struct list keys,
                         bool is_reversed);

/* NULL when the key is missing. */
struct value *dict_find(struct jinja_pass *pass, const struct dict *dict, struct value key);
void dict_set(struct jinja_pass *pass, struct dict *dict, struct value key, struct value item);

/* A dict's pairs in the order of their keys. */
struct list dict_sorted_pairs(struct jinja_pass *pass, const struct dict *dict);
