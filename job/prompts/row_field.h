/* The fields that change how a row runs. A data set may have such a column by chance, so beside
 * `template`, `prompt_field` or `messages_field` they are only data, unless the job names them in
 * `use_field`. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

bool row_field_is_optional(const char *name);

/* ERROR_BAD_INPUT, listing them, for another name. */
bool row_field_check_optional(const char *name, struct error *error);
