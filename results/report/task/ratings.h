/* Numbers about results that come from outside a job: a user's scores, or a judge's. They are kept
 * in a temporary database, so they may come in any order and memory does not grow with them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/error.h"
#include "sheaf.pb-c.h"

struct ratings;

/* Which result. The points of several jobs are numbered in a row, as in jobs/job_set.h. */
struct rated {
    const char *id;
    uint32_t point_id;
    uint32_t sample;
};

struct rating {
    double value;  /* NaN if there is none */
    double tokens; /* over which a judge's log-probability is summed */
    uint64_t line; /* of the file that gave it; 0 if nothing did */
};

struct ratings *ratings_create(struct error *error);

/* Accepts NULL. */
void ratings_free(struct ratings *ratings);

/* ERROR_BAD_INPUT if the result has one already. */
bool ratings_add(struct ratings *ratings, struct rated result, struct rating rating,
                 struct error *error);

bool ratings_find(struct ratings *ratings, struct rated result, struct rating *out,
                  struct error *error);

/* Notes that the result exists. */
bool ratings_confirm(struct ratings *ratings, struct rated result, struct error *error);

/* ERROR_BAD_INPUT, naming the first few, if ratings were added for results that do not. */
bool ratings_check_confirmed(struct ratings *ratings, struct error *error);

/* An object from the name of each of a job's points to its number, counted from `first`. */
json_t *ratings_number_points(const Sheaf__JobHeader *header, uint32_t first);
