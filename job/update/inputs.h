/* What a result depends on, in three parts: the seal, the row, and the settings of the row at a
 * point. Whatever can change a result must be in one of them, or an update would keep a wrong one.
 */
#pragma once

#include <stdbool.h>

#include "base/hash.h"
#include "job/plan.h"

/* Whether two variants of seals give equal results to the same row with the same settings. */
bool inputs_share_seal(const Sheaf__Seal *was, const Sheaf__Seal *now, bool is_conversation);

/* Whether two jobs' seals do in each variant, and have the same rows, and the same contents in
 * every model and adapter. */
bool inputs_have_same_seal(const Sheaf__Seal *was, const Sheaf__Seal *now);

/* A hash of what the model reads of a row. Its id, place, settings and other fields do not count.
 */
struct hash inputs_hash_row(const Sheaf__Row *row);

struct point_inputs {
    size_t variant;
    bool is_conversation;
    bool can_run; /* if not, ignore the rest */
    struct settings settings;

    /* Of the settings, and the contents of the models that they name. It leaves out `max_tokens`,
     * `truncate_prompt`, and those that change no result, such as the seed of greedy decoding. */
    struct hash method;

    int64_t untouched_tokens; /* max_tokens has no effect on a text that stops within so many */
    bool reads_id;            /* the row's id chooses its random draws */
};

/* A job's points, as they are for one row after another. */
struct row_points;

/* The header must outlive them. Its seal may gain the models that rows name. */
struct row_points *row_points_create(const Sheaf__JobHeader *header, struct error *error);

/* Accepts NULL. */
void row_points_free(struct row_points *points);

/* One for each point. They last until the next call. */
const struct point_inputs *row_points_of(struct row_points *points, const Sheaf__Row *row);
