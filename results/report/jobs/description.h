/* What compared jobs are called, and in what they differ. Release values with json_decref. */
#pragma once

#include <stddef.h>

#include <jansson.h>

#include "base/error.h"
#include "sheaf.pb-c.h"

/* An array with the last parts of each path: as many as it takes to tell all of them apart. */
json_t *description_name_jobs(const char *const *paths, size_t count, struct error *error);

/* An entry of a comparison's `jobs`. */
json_t *description_of_job(const Sheaf__JobHeader *header, json_t *name);

/* An object of all that was asked of the job, and of what computed it. */
json_t *description_of_keys(const Sheaf__JobHeader *header);

/* Given an array of those, sets in `out` each key that differs to an array of its values. */
void description_find_differences(const json_t *keys, json_t *out);
