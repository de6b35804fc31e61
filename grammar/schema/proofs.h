/* Proofs that no instance satisfies two sets: from types, from listed values, or from a property
 * that tells them apart. False means only that there is no proof. */
#pragma once

#include "grammar/schema/translation.h"

/* Objects that differ only in an optional constant, as Pydantic writes `kind: Literal["cat"] =
 * "cat"`, are disjoint once it is made to appear. Unless `tags` is NULL, the proof may use that,
 * and `tags` gains the names that `a` must then require, as keys. */
bool schema_are_disjoint(struct schema_translation *translation, const struct schema_set *a,
                         const struct schema_set *b, json_t *tags);
