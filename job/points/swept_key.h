/* The values that a sweep gives to what is not a setting: to keys of the job such as `model`, and
 * to variables, which are slots of a template that the sweep fills in place of the rows. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "job/spec.h"

/* A new object whose keys are the slots of all the job's templates that a sweep could fill. */
json_t *swept_key_variables(const struct job_spec *spec);

/* Checks a key's or a variable's value, and returns it anew as Sheaf writes it. Off is null. */
json_t *swept_key_normalize(const char *name, json_t *value, struct error *error);

/* For such a value: what the key or the variable is set to, borrowed; and, anew, what the point's
 * name shows. `axis` holds the value. */
json_t *swept_key_value(const char *name, json_t *normal);
json_t *swept_key_label(const char *name, json_t *normal, const json_t *axis);
