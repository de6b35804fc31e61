/* Job files, in libconfig's syntax. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/spec.h"

/* Refuses a key that the caller knows to belong elsewhere. */
typedef bool job_key_check(const char *key, struct error *error);

/* Sets each key of the file in `spec`. Paths are relative to the file, and errors name the file
 * and line. It does not call job_spec_check, since flags may supply the rest. `check` may be
 * NULL. */
bool job_file_read(const char *path, job_key_check *check, struct job_spec *spec,
                   struct error *error);
