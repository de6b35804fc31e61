/* --sweep NAME=V1,V2,...
 *
 * A value is written as for the setting's own flag, and ends at a comma. One that starts with a
 * double quote or a bracket is JSON, and may hold commas. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"
#include "job/spec.h"

/* Adds the flag's array of values to the object `axes`, under the setting's name. */
bool sweep_flag_parse(const struct plugin *plugin, const char *text, json_t *axes,
                      struct error *error);

/* Lets flags override the job file. Each of `axes` replaces the file's value or axis. One of the
 * plain `values` for a setting that the file's common grid sweeps is moved into that axis. */
bool sweep_flag_apply(json_t *axes, json_t *values, struct job_spec *spec, struct error *error);
