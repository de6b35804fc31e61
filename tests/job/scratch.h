/* Files and specs for the tests of job/. */
#pragma once

#include <stddef.h>

#include "job/spec.h"

/* Writes a file in the test's folder, and returns its path to free(). */
char *scratch_write(void **state, const char *name, const char *bytes, size_t size);

/* A spec from a JSON object with the keys of a job file. */
struct job_spec *scratch_spec(const char *json);

/* Sets one key of a spec to a string. */
void scratch_set_text(struct job_spec *spec, const char *key, const char *text);
