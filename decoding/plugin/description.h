/* What a plug-in declares, apart from its functions, and the JSON in which a job keeps that. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "decoding/plugin/sheaf_plugin.h"

size_t description_setting_count(const struct sheaf_rule *rule);

/* Takes any bytes, and refuses with ERROR_BAD_INPUT what cannot be a rule beside the built-in ones.
 */
bool description_check(const struct sheaf_rule *rule, struct error *error);

/* A new object, for a rule that passed the check. */
json_t *description_write(const struct sheaf_rule *rule);

/* Reads and checks it. The functions are left NULL. */
bool description_read(const json_t *description, struct sheaf_rule *out, struct error *error);
