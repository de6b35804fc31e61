/* Whether a submitted job can resume a stored one, keeping the results that it has. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/plan.h"
#include "sheaf.pb-c.h"

/* How a refusal ends. */
#define RESUME_ADVICE                                                                              \
    "Undo that, give --update to compute only what changed, or choose another --out"

struct resume_check {
    bool may_change_rows; /* so each must pass resume_check_row */
    bool new_names;       /* some stored point has another name */
};

/* Accepts `fresh` if it is the stored job or an extension of it, and then gives it the stored job's
 * id and its points their stored ids. Any other change is ERROR_BAD_INPUT, naming what differs.
 * Models are compared by contents and settings by value, so paths and spellings do not count.
 *
 * Rows are left to the caller, who has them: each stored row must come again with the same
 * row_hash, and more may follow; job/models/row_models.h compares the models that they name. The
 * seal of `fresh` need not have its rows yet. */
bool resume_check_accept(const Sheaf__JobHeader *stored, Sheaf__JobHeader *fresh,
                         struct resume_check *out, struct error *error);

/* What resume_check_accept would refuse, as phrases to free(); NULL if nothing. */
char *resume_check_describe(const Sheaf__JobHeader *stored, const Sheaf__JobHeader *fresh);

/* For each stored row of a job with `may_change_rows`: refuses a row whose stored results would no
 * longer hold. It may have its own value for a setting that a point has begun or ceased to sweep,
 * or settings that do not allow a higher `n`, or it may get other defaults than it did. */
bool resume_check_row(const struct job_plan *stored, const struct job_plan *fresh,
                      const Sheaf__Row *row, struct error *error);
