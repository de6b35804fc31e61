/* Which results of an earlier job an edited one would compute again, bit for bit. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "job/models/models.h"
#include "job/update/inputs.h"

/* How the results of a row at a point stand to those of an earlier row with the same inputs. */
enum match {
    MATCH_NONE,
    MATCH_BUT_FOR_ID, /* none holds, only because the row's id chooses other draws */
    MATCH_IF_STOPPED, /* max_tokens differs, and only ends a text */
    MATCH_ALL,
};

/* The edited job's models, which are opened only if a prompt has to be tokenized. Zero-initialise
 * all but `seal`, and close `models` at the end. */
struct match_context {
    const Sheaf__Seal *seal;
    struct job_models *models;
};

/* `row` is the edited job's. The earlier row has its inputs_hash_row, and the seals are shared. */
bool match_point(struct match_context *context, const Sheaf__Row *row, bool has_same_id,
                 const struct point_inputs *was, const struct point_inputs *now, enum match *out,
                 struct error *error);

/* Whether an earlier result holds at a point that has that match. */
bool match_holds(enum match match, const struct point_inputs *was, const struct point_inputs *now,
                 const Sheaf__Result *result);
