#include "decoding/source/blend.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A second set beside `set`, in the workspace's row for it. */
static struct candidates load_beside(const struct candidates *set,
                                     const struct prediction *prediction)
{
    struct candidates other = *set;
    other.scores = set->workspace->other_scores;
    other.best = prediction->best;

    memcpy(other.scores, prediction->logits, other.count * sizeof *other.scores);
    for (size_t i = other.count; i < other.padded; i++) {
        other.scores[i] = -INFINITY;
    }
    if (other.count < prediction->count) {
        candidates_refresh(&other);
    }
    return other;
}

void blend_apply(const struct blend *blend, const struct prediction *other, struct candidates *set)
{
    struct candidates others = load_beside(set, other);
    if (isinf(others.best)) {
        /* All of its mass lies on ids that another model lacks. */
        set->best = NAN;
        return;
    }

    if (blend->other_temperature != 1) {
        candidates_scale(&others, (float)fmin(1 / blend->other_temperature, FLT_MAX));
    }
    candidates_normalise(&others);

    set->workspace->kernels->blend(set->scores, (float)blend->own_weight, others.scores,
                                   (float)blend->other_weight, set->padded);
    candidates_refresh(set);
}
