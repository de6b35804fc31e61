/* The properties of an object that follow the declared ones. */
#pragma once

#include "grammar/schema/language.h"

struct schema_extras {
    struct grammar_member *members; /* each is a key, and then its colon and value */
    size_t count;
    size_t capacity;
    bool may_repeat;
};

/* For keys that are not among `names`. */
struct schema_extras schema_extras_create(struct schema_translation *translation,
                                          const struct schema_set *set, json_t *names,
                                          uint32_t least_properties);

/* One or more members, with commas between them, and a number of keys within the bounds. */
grammar_node schema_extras_list(const struct schema_text *text, const struct schema_extras *extras,
                                struct schema_counts counts);

void schema_extras_free(struct schema_extras *extras);

/* The keys that propertyNames allows. */
const struct language *schema_set_keys(struct schema_translation *translation,
                                       const struct schema_set *set);
