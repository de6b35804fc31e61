/* anyOf, oneOf and not, each of which divides a set into branches. */
#pragma once

#include "grammar/schema/translation.h"

/* Zeroed, it is empty. Free `sets`. */
struct schema_sets {
    struct schema_set *sets;
    size_t count;
    size_t capacity;
};

/* Settles one union or negation, and appends the sets that together take this one's place. False
 * when there is none to settle. */
bool schema_branches(struct schema_translation *translation, const struct schema_set *set,
                     struct schema_sets *out);

/* Appends the sets that remain once all are settled. */
void schema_leaves(struct schema_translation *translation, const struct schema_set *set,
                   struct schema_sets *out);
