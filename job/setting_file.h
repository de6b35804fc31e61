/* `@FILE` as the value of a setting. Only the command that is given a job reads such a file: from
 * then on the job holds the contents, and the settings themselves refuse a file's name. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"

/* If the named setting takes a file and `value` names one, makes `value` that file's text. A
 * relative path is taken from `folder`, which may be NULL. */
bool setting_file_inline(const char *name, json_t *value, const char *folder, struct error *error);

/* The same for every value of a sweep. */
bool setting_file_inline_sweep(json_t *sweep, const char *folder, struct error *error);
