/* The body of a set's rule. */
#pragma once

#include "grammar/schema/translation.h"

/* Any instance of the set. */
grammar_node schema_instance(struct schema_translation *translation, const struct schema_set *set);

/* For a set without open unions: a new array of the values that it may have, as far as they can be
 * listed, and in `other_kinds` the kinds of its other instances. Some of the values may not fit. */
json_t *schema_instance_values(struct schema_translation *translation, const struct schema_set *set,
                               unsigned *other_kinds);

/* The text of a listed value; GRAMMAR_NOTHING unless the set's other keywords allow it. */
grammar_node schema_value(struct schema_translation *translation, const struct schema_set *set,
                          json_t *value);
