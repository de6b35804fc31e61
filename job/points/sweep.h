/* A job's points: each named point × its own grid × the common grid.
 *
 * A point leaves out what cannot matter to it: the seed if it draws nothing at random, and a
 * setting whose feature a swept value turns off. Combinations that then agree are one point. So a
 * point's name and settings never depend on which other values are listed, and a job can grow. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/error.h"
#include "job/spec.h"
#include "sheaf.pb-c.h"

enum {
    /* Counted before any combinations become one. */
    SWEEP_MAX_POINTS = 4096,
    /* Of all points' settings as JSON, which every worker is sent. */
    SWEEP_MAX_BYTES = 32 << 20,
};

/* Gives a header with a seal its points, the last axis varying fastest; a job without a sweep has
 * one. Each has passed settings_check. Errors name the point and the place. On failure the header
 * may hold some points, which are freed with it. */
bool sweep_add_points(const struct job_spec *spec, Sheaf__JobHeader *header, struct error *error);

/* The same checks alone, as far as they can be made without the model. */
bool sweep_check(const struct job_spec *spec, struct error *error);

/* Whether the value of a job's `sweep` names a setting, in any point or grid. It may be NULL or
 * malformed. */
bool sweep_names(const json_t *sweep, const char *setting);

/* Whether a value is the word that stands, in a sweep, for a setting's baseline. */
bool sweep_is_off(const json_t *value);

/* A new array of the very strings in the value of a job's `sweep` that name models. The sweep may
 * be NULL or malformed. */
json_t *sweep_model_names(const json_t *sweep);
