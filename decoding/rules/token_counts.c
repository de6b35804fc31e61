#include "decoding/rules/token_counts.h"

struct token_counts token_counts_start(const struct candidates *set, const token_id *ids,
                                       size_t count)
{
    float *times = set->workspace->rule_scratch;
    for (size_t i = 0; i < count; i++) {
        if (candidates_has(set, ids[i])) {
            times[ids[i]] = 0;
        }
    }

    for (size_t i = 0; i < count; i++) {
        if (candidates_has(set, ids[i])) {
            times[ids[i]]++;
        }
    }
    return (struct token_counts){.set = set, .next = ids, .end = ids + count};
}
