/* Questions about the values of a configuration. Each accepts NULL, for a key that is absent. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Whether it is this string. */
bool json_is_text(const json_t *value, const char *text);

/* Whether it is absent, null, false, or an empty array or object. */
bool json_is_off(const json_t *value);

/* The first key that is neither off nor among `known`, which ends in NULL; or NULL. */
const char *json_find_unknown_key(const json_t *object, const char *const *known);
