/* The values of a template, which behave as Python's do. They are small, and passed by copy; what
 * they point to lives as long as the pass. An operation on the wrong type fails the pass. */
#pragma once

#include <jansson.h>

#include "text/chat/jinja/span.h"

enum value_kind {
    VALUE_ABSENT, /* an argument that was not given; templates never see it */
    VALUE_UNDEFINED,
    VALUE_NONE,
    VALUE_BOOLEAN,
    VALUE_INTEGER,
    VALUE_FLOAT,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_TUPLE,
    VALUE_RANGE,
    VALUE_VIEW,      /* a dict's keys, values or items */
    VALUE_GENERATOR, /* from filters such as selectattr: always true, and without a length */
    VALUE_DICT,
    VALUE_NAMESPACE,
    VALUE_LOOP,
    VALUE_MACRO,
    VALUE_FUNCTION,
    VALUE_METHOD,
};

struct value {
    enum value_kind kind;
    bool is_markup; /* a string that is marked as safe: see markup.h */
    union {
        int64_t integer; /* also of a boolean */
        double real;
        struct jinja_span text; /* of a string; or the name of what is undefined */
        struct list *list;      /* from VALUE_LIST to VALUE_GENERATOR */
        struct dict *dict;      /* also of a namespace */
        const struct loop *loop;
        const struct macro *macro;
        const struct builtin *function;
        const struct bound_method *method;
    };
};

/* Zero-initialised is empty. */
struct list {
    struct value *items;
    size_t count;
    size_t capacity;
    bool is_spent; /* a generator that has been read */
};

/* In the order of insertion. Zero-initialised is empty. */
struct dict {
    struct list keys;
    struct list values;
};

struct loop {
    struct list over;
    size_t index;
};

struct bound_method {
    struct value self;
    struct jinja_span name;
};

struct value value_undefined(struct jinja_span name);
struct value value_none(void);
struct value value_boolean(bool truth);
struct value value_integer(int64_t integer);
struct value value_float(double real);
struct value value_string(struct jinja_span text);

/* A string that is markup if `origin` is. */
struct value value_string_like(struct value origin, struct jinja_span text);

/* These take over the elements. */
struct value value_sequence(struct jinja_pass *pass, enum value_kind kind, struct list list);
struct value value_mapping(struct jinja_pass *pass, enum value_kind kind, struct dict dict);

/* Strings are borrowed from the JSON. */
struct value value_from_json(struct jinja_pass *pass, const json_t *json);

void list_add(struct jinja_pass *pass, struct list *list, struct value item);

/* Tuples of key and value. */
struct list dict_pairs(struct jinja_pass *pass, const struct dict *dict);

/* Such as "a list". */
const char *value_kind_name(struct value value);

/* Fails with "expected WANTED, found a list", or with the name of what is undefined. */
_Noreturn void value_refuse(struct jinja_pass *pass, struct value value, const char *wanted);

/* As in Python, booleans count as integers. */
bool value_is_integer(struct value value);
bool value_is_number(struct value value);
bool value_is_list_or_tuple(struct value value);
bool value_is_iterable(struct value value);
bool value_is_true(struct value value);

/* Neither absent nor none. */
bool value_is_given(struct value value);

int64_t value_as_integer(struct jinja_pass *pass, struct value value);
double value_as_float(struct jinja_pass *pass, struct value value);
struct jinja_span value_as_string(struct jinja_pass *pass, struct value value);

/* What a loop over the value would visit, to be read only. */
struct list value_elements(struct jinja_pass *pass, struct value value);
size_t value_length(struct jinja_pass *pass, struct value value);
