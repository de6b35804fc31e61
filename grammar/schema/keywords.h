/* The keywords that a schema may use, and the names of types. */
#pragma once

#include <stdbool.h>

#include "base/json.h"

/* Kinds of instance, as bits. No instance has two. */
enum {
    SCHEMA_NULL = 1 << 0,
    SCHEMA_BOOLEAN = 1 << 1,
    SCHEMA_INTEGER = 1 << 2,
    SCHEMA_FRACTION = 1 << 3,
    SCHEMA_STRING = 1 << 4,
    SCHEMA_ARRAY = 1 << 5,
    SCHEMA_OBJECT = 1 << 6,
    SCHEMA_NUMBER = SCHEMA_INTEGER | SCHEMA_FRACTION,
    SCHEMA_ANY = (1 << 7) - 1,
};

/* What a keyword's value must look like. */
enum schema_form {
    FORM_ANNOTATION, /* anything, and it constrains nothing */
    FORM_VALUE,
    FORM_VALUES,
    FORM_TYPES,
    FORM_NUMBER,
    FORM_COUNT,
    FORM_TEXT,
    FORM_NAMES,
    FORM_FALSE, /* the one value for which there is nothing to enforce */
    FORM_SCHEMA,
    FORM_SCHEMA_LIST,
    FORM_SCHEMA_MAP,
};

struct schema_keyword {
    const char *name;
    enum schema_form form;
    unsigned kinds; /* the instances that it can reject on its own */
};

/* NULL for a keyword that is not supported. */
const struct schema_keyword *schema_keyword_find(const char *name);

/* What is wrong with the value; NULL when nothing is. Subschemas are not entered. */
const char *schema_keyword_fault(const struct schema_keyword *keyword, const json_t *value);

/* The kinds that a value of `type` allows; 0 when it is malformed. */
unsigned schema_kinds_named(const json_t *type);

unsigned schema_kind_of(const json_t *instance);
