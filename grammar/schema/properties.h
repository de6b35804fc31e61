/* What a set says about the keys of an object, and about their values. */
#pragma once

#include "grammar/schema/language.h"

/* As the keys of a new object: the declared properties in order, and then the others that keywords
 * name. A value is true if the property is required. */
json_t *schema_set_names(struct schema_translation *translation, const struct schema_set *set);

/* The keys of an object, as a new array. */
json_t *schema_names_list(json_t *names);

/* What applies to the value of a property. A NULL name stands for one that no part declares, in a
 * set without patternProperties. */
struct schema_set schema_set_property(struct schema_translation *translation,
                                      const struct schema_set *set, const char *name);

/* Whether additionalProperties surely applies to a name, in one schema. */
bool schema_is_additional(struct schema_translation *translation, const json_t *schema,
                          const char *name);

/* Whether keys are written that the set neither names nor has a pattern for. */
bool schema_set_is_open(const struct schema_set *set);
