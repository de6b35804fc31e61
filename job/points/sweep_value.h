/* Questions about the JSON value of a job's `sweep`, which may be NULL or not yet checked. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

/* Whether any point or grid names the setting. */
bool sweep_names(const json_t *sweep, const char *setting);

/* Whether a value is the word "off", which in a sweep stands for a setting's baseline. */
bool sweep_is_off(const json_t *value);

/* A new array of the strings that name models. They are the sweep's own, not copies. */
json_t *sweep_model_names(const json_t *sweep);
