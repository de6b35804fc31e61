/* Job files, in libconfig's syntax. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/spec.h"

/* Sets each key of the file in `spec`. Paths are relative to the file, and errors name the file
 * and line. It does not call job_spec_check, since flags may supply the rest. */
bool job_file_read(const char *path, struct job_spec *spec, struct error *error);
