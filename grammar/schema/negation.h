/* The ways in which an instance can fail a schema. */
#pragma once

#include "grammar/schema/translation.h"

/* A new array of schemas, none of whose instances satisfies `excluded`. Those that plainly
 * contradict the set are left out, and so are the ways that no schema can describe. Errors point to
 * the `not` of `source`. */
json_t *schema_violations(struct schema_translation *translation, const struct schema_set *set,
                          json_t *excluded, const json_t *source);
