/* Integers and numbers, within their bounds. */
#pragma once

#include "grammar/schema/language.h"

/* `kinds` is SCHEMA_INTEGER, SCHEMA_FRACTION or both. */
grammar_node schema_number(struct schema_translation *translation, const struct schema_set *set,
                           unsigned kinds);

/* A number of the schema, without rounding: long double holds any double or 64-bit integer. */
long double schema_number_value(const json_t *number);

/* Whether the number is within all of the set's bounds. */
bool schema_number_fits(const struct schema_set *set, long double number);
