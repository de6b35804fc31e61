/* The families of a job: each named point of its sweep, with the axes that multiply it. A job that
 * names no points has one family. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/error.h"
#include "job/spec.h"

struct family {
    const char *name; /* points into the spec; NULL when the job names no points */
    json_t *fixed;    /* the job's settings, and then the point's own */
    json_t *axes;     /* an array of values for each swept setting; the point's own come first */

    /* Where each setting was given, and under "" the point itself, as far as that is known. */
    json_t *places;
};

struct family_list {
    struct family *families;
    size_t count;
};

/* Checks the sweep's form, its size and each value alone. Equal values of an axis have equal JSON.
 * Free `out` whether or not this succeeds. */
bool family_list_read(const struct job_spec *spec, struct family_list *out, struct error *error);
void family_list_free(struct family_list *list);

/* Puts the place of a setting before an error, or else that of the point. Returns false. */
bool family_blame(const struct family *family, const char *setting, struct error *error);
