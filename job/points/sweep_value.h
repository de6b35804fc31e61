/* Questions about the JSON value of a job's `sweep`, which may be NULL or not yet checked. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

#include "base/error.h"

/* Whether any point or grid names the setting. */
bool sweep_names(const json_t *sweep, const char *setting);

/* Whether a value is the word "off", which in a sweep stands for a setting's baseline. */
bool sweep_is_off(const json_t *value);

/* A new array of the strings that name models. They are the sweep's own, not copies. */
json_t *sweep_model_names(const json_t *sweep);

/* Whether a name is one of a job's keys that a sweep may vary, though it is not a setting. */
bool sweep_varies_key(const char *name);

/* Whether the key's values are texts, which may be given names: {"terse": "Be brief."}. */
bool sweep_key_has_texts(const char *name);

/* The string in such a value, named or not; NULL if it is neither. */
json_t *sweep_text_of(json_t *value);

/* A new array of an axis's values. An axis of texts may also be one object of named ones. */
json_t *sweep_axis_values(const char *name, json_t *axis);

/* Returns a new reference to what should stand in place of a value, or NULL on failure. */
typedef json_t *sweep_value_mapper(const void *context, const char *key, json_t *value,
                                   struct error *error);

/* Replaces each value that the sweep's points and grids give a key, other than "off". */
bool sweep_map_values(json_t *sweep, const char *key, sweep_value_mapper *map, const void *context,
                      struct error *error);
