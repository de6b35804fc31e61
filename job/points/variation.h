/* What a point changes of its job besides settings, and the distinct such changes of a sweep. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "base/error.h"
#include "job/points/point_group.h"
#include "job/spec.h"

/* One value from each axis of a group. */
struct combination {
    json_t *given; /* the settings */
    json_t *swept; /* as the point's name shows them */

    json_t *keys;        /* those that choose a variant of the seal; null takes the job's away */
    char *template_text; /* with its variables filled in; NULL unless the sweep varies it */
};

size_t combination_count(const struct point_group *group);

/* The last axis varies fastest. A variable that the template lacks is left out. */
struct combination combination_at(const struct job_spec *spec, const struct point_groups *list,
                                  const struct point_group *group, size_t number);
void combination_free(struct combination *combination);

struct variant_plan {
    json_t *keys;      /* as in a combination */
    json_t *settings;  /* an object whose keys are those that any of its points names */
    json_t *templates; /* likewise, the texts of their templates */
};

/* In order of first use. A sweep of settings alone has one variant, without keys or templates. */
struct variation {
    struct variant_plan *variants;
    size_t count;
    json_t *templates; /* of all variants */
};

/* Free `out` whether or not this succeeds. */
bool variation_read(const struct job_spec *spec, struct variation *out, struct error *error);
void variation_free(struct variation *variation);

/* Whether the sweep varies anything but settings. */
bool variation_is_present(const struct variation *variation);

/* The position of the variant with a combination's keys, or `count` if there is none. */
size_t variation_find(const struct variation *variation, const json_t *keys);

/* The job that a variant would be alone, to free. Its sweep only names settings, and its template
 * is the first of the variant's. */
struct job_spec *variation_spec(const struct job_spec *spec, const struct variant_plan *variant);
