/* A job's keys and settings as one JSON object, which a program has written. Each text stands for
 * itself: none has escapes or names a file with @, and `chat_template` is the template's source. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"
#include "job/config/file.h"

/* A new object, without the members that are null. `check` may be NULL. */
json_t *exact_values_read(const char *path, job_key_check *check, struct error *error);

/* Checks one member, and changes it in place to what job_spec_set takes. */
bool exact_values_resolve(const char *key, json_t *value, struct error *error);
