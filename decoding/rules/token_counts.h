/* The distinct tokens of a run, each with how often it occurs.
 *
 *     struct tally tally = tally_start(set, ids, count);
 *     while (tally_next(&tally)) {
 *         // use tally.id and tally.times
 *     }
 *
 * The counts live in the workspace's notes, and only the run's own are touched. So the cost does
 * not depend on the vocabulary, and a sequence has no counts to copy when it forks or drafts. */
#pragma once

#include "decoding/candidates.h"

struct tally {
    token_id id;
    float times;

    const struct candidates *set;
    const token_id *next;
    const token_id *end;
};

/* Tokens that the set lacks are left out. */
struct tally tally_start(const struct candidates *set, const token_id *ids, size_t count);

static inline bool tally_next(struct tally *tally)
{
    float *counts = tally->set->workspace->notes;
    while (tally->next < tally->end) {
        token_id id = *tally->next++;
        if (candidates_has(tally->set, id) && counts[id] > 0) {
            tally->id = id;
            tally->times = counts[id];
            counts[id] = 0;
            return true;
        }
    }
    return false;
}
