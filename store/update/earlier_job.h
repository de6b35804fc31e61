/* A job from which an update takes results, opened to find rows by their inputs. It is only read,
 * and must not be written meanwhile. Its index spills to disk, so memory does not grow with it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "job/update/inputs.h"

struct earlier_job;

/* `edited` is the seal of the job that wants its results. */
struct earlier_job *earlier_job_open(const char *folder, const Sheaf__Seal *edited,
                                     struct error *error);

/* Accepts NULL. */
void earlier_job_close(struct earlier_job *job);

/* With its totals. */
const Sheaf__JobHeader *earlier_job_header(const struct earlier_job *job);

enum row_key {
    ROW_KEY_ID,
    ROW_KEY_CONTENTS, /* the inputs and the row's own settings, whatever its id */
    ROW_KEY_COUNT,
};

struct earlier_row {
    const Sheaf__Row *row;             /* NULL if there is none */
    const struct point_inputs *points; /* [the earlier job's points] */
    const bool *has_prompt; /* likewise: whether it has there the inputs that were sought */
};

/* Finds, by that key, a row that has results and may have the inputs of `row` at some point. It
 * lasts until the next call with that key. */
bool earlier_job_find_row(struct earlier_job *job, const Sheaf__Row *row, enum row_key key,
                          struct earlier_row *out, struct error *error);

/* Whether the model read a row at a point of this job, or at any if `was` is NULL, as it will at a
 * point of the edited one. */
bool earlier_job_shares_seal(const struct earlier_job *job, const struct point_inputs *was,
                             const struct point_inputs *now);

/* Sets `*out` to the stored result, for the caller to free, or to NULL if there is none. */
bool earlier_job_get_result(struct earlier_job *job, uint64_t index, uint32_t point_id,
                            uint32_t sample, Sheaf__Result **out, struct error *error);
