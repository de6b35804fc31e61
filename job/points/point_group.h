/* A point group is one named point of a sweep, with the axes that multiply it into points. A job
 * that names no points has one group. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/error.h"
#include "job/spec.h"

struct point_group {
    const char *name; /* points into the spec; NULL when the job names no points */
    json_t *fixed;    /* the job's settings, and then the point's own */
    json_t *axes;     /* an array of values for each swept setting; the point's own come first */

    /* Those two may also name keys of the job, and the keys of this; see swept_key.h. */
    const json_t *variables;

    /* Where each setting was given, and under "" the point itself, as far as that is known. */
    json_t *places;

    struct plugin *plugin; /* the spec's */
};

struct point_groups {
    struct point_group *groups;
    size_t count;
    json_t *variables;
    bool varies_template; /* or a variable of one */
};

/* Checks the sweep's form, its size and each value alone. Equal values of an axis have equal JSON.
 * Free `out` whether or not this succeeds. */
bool point_groups_read(const struct job_spec *spec, struct point_groups *out, struct error *error);
void point_groups_free(struct point_groups *list);

/* Puts the place of a setting before an error, or else that of the point. Returns false. */
bool point_group_blame(const struct point_group *group, const char *setting, struct error *error);
