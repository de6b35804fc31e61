/* The distinct tokens of a run, each with how often it occurs.
 *
 *     struct token_counts counts = token_counts_start(set, ids, count);
 *     while (token_counts_next(&counts)) {
 *         // use counts.id and counts.times
 *     }
 *
 * The counts live in the workspace, and only those of the run are touched. So the cost does not
 * depend on the vocabulary, and a sequence has no counts to copy when it forks or drafts. */
#pragma once

#include "decoding/candidates.h"

struct token_counts {
    token_id id;
    float times;

    const struct candidates *set;
    const token_id *next;
    const token_id *end;
};

/* Tokens that the set lacks are left out. */
struct token_counts token_counts_start(const struct candidates *set, const token_id *ids,
                                       size_t count);

static inline bool token_counts_next(struct token_counts *counts)
{
    float *times = counts->set->workspace->rule_scratch;
    while (counts->next < counts->end) {
        token_id id = *counts->next++;
        if (candidates_has(counts->set, id) && times[id] > 0) {
            counts->id = id;
            counts->times = times[id];
            times[id] = 0;
            return true;
        }
    }
    return false;
}
