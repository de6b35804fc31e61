/* The keywords that a schema may use, and the names of types. */
#pragma once

#include <stdbool.h>

#include "base/json.h"
#include "base/suggest.h"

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
    FORM_FLAG,
    FORM_BOUND, /* a number, or draft 4's flag */
    FORM_DIVISOR,
    FORM_NAME_LISTS,
    FORM_SCHEMA,
    FORM_SCHEMA_LIST,
    FORM_SCHEMA_MAP,
    FORM_ITEMS,        /* a schema, or a list of them */
    FORM_DEPENDENCIES, /* a map of schemas and lists of names */
    FORM_DEFINITIONS,  /* schemas that are read only if a $ref names them */
    FORM_REFUSED,      /* it constrains, and cannot be enforced */
    FORM_DRAFT_3,      /* the same in draft 3, and unknown since */
};

/* Keywords that only negation makes. */
#define KEYWORD_KINDS "!kinds"                /* as `type`, in bits */
#define KEYWORD_NOT_ENUM "!enum"              /* values that are ruled out */
#define KEYWORD_NOT_PATTERN "!pattern"        /* it must not match */
#define KEYWORD_NOT_MULTIPLE_OF "!multipleOf" /* it must not divide */
#define KEYWORD_NEGATION "!"                  /* marks every schema that negation makes */

struct schema_keyword {
    const char *name;
    enum schema_form form;
    unsigned kinds; /* the instances that it is about */
};

void schema_keywords_offer(struct suggestion *suggestion);

/* NULL for a keyword that no draft has. */
const struct schema_keyword *schema_keyword_find(const char *name);

/* What is wrong with the value; NULL when nothing is. Subschemas are not entered. */
const char *schema_keyword_fault(const struct schema_keyword *keyword, json_t *value);

/* The kinds that a value of `type` allows; 0 when it is malformed. */
unsigned schema_kinds_named(const json_t *type);

unsigned schema_kind_of(const json_t *instance);
