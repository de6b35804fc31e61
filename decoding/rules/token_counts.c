#include "decoding/rules/token_counts.h"

struct tally tally_start(const struct candidates *set, const token_id *ids, size_t count)
{
    float *counts = set->workspace->notes;
    for (size_t i = 0; i < count; i++) {
        if (candidates_has(set, ids[i])) {
            counts[ids[i]] = 0;
        }
    }

    for (size_t i = 0; i < count; i++) {
        if (candidates_has(set, ids[i])) {
            counts[ids[i]]++;
        }
    }
    return (struct tally){.set = set, .next = ids, .end = ids + count};
}
