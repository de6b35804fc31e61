/* A listed value against the keywords beside its enum or const. */
#pragma once

#include "grammar/schema/translation.h"

/* Whether the set's other keywords allow a listed value. Its members are not looked at. */
bool schema_value_fits(struct schema_translation *translation, const struct schema_set *set,
                       json_t *value);
