/* The classes that keep the items of an array apart, for uniqueItems. */
#pragma once

#include "grammar/schema/classes.h"

/* Appends classes of the set's instances. A listed value is a class of its own. */
void schema_classes_of_set(struct schema_translation *translation, const struct schema_set *set,
                           struct schema_classes *out);
