/* Finding the best of a row without sorting it. Ties go to the lower index. */
#pragma once

#include "decoding/output.h"
#include "decoding/workspace.h"

/* The `wanted` largest of at least that many values, best first, each as its own `logprob`.
 * Meant for up to a few hundred. */
void selection_top(const struct score_kernels *kernels, const float *values, size_t count,
                   size_t wanted, struct alternative *out);

/* Where a descending run of keys reaches a mass: it takes every key above `key`, and from those
 * equal to it, `mass` more. The key is -inf when all together fall short. */
struct boundary {
    float key;
    bool is_tied; /* more than one has that key */
    uint64_t mass;
};

/* `mass` is above 0. The set is left as it was. */
struct boundary selection_boundary(const struct workspace *workspace,
                                   const struct weighted_keys *set, uint64_t mass);
