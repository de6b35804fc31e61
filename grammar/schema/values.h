/* The values that enum and const list. */
#pragma once

#include "grammar/schema/translation.h"

/* A new array of the values that every enum, const and type of the set allows. NULL when the set
 * has neither enum nor const. */
json_t *schema_values_listed(struct schema_translation *translation, const struct schema_set *set);

/* Whether an array holds the value, as JSON Schema compares: 1 equals 1.0, but not true. */
bool schema_values_hold(struct schema_translation *translation, const json_t *values,
                        json_t *value);

/* Whether a negated enum or const lists the value. */
bool schema_value_is_ruled_out(struct schema_translation *translation, const struct schema_set *set,
                               json_t *value);
