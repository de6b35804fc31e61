#include "tests/decoding/summary.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "decoding/kernels/kernels.h"

static int compare_descending(const void *left, const void *right)
{
    float a = *(const float *)left;
    float b = *(const float *)right;
    return (a < b) - (a > b);
}

static float find_ceiling(const float *logits, size_t count, size_t most_listed)
{
    if (count <= most_listed) {
        return -INFINITY;
    }

    float *sorted = memory_allocate(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = logits[i];
    }
    qsort(sorted, count, sizeof *sorted, compare_descending);

    float ceiling = sorted[most_listed];
    free(sorted);
    return ceiling;
}

void summary_make(const float *logits, size_t count, token_id named, size_t most_listed,
                  struct logit_summary *out)
{
    const struct score_kernels *kernels = score_kernels_for(isa_best());
    *out = (struct logit_summary){.best = kernels->largest(logits, count)};
    if (!isfinite(out->best)) {
        return;
    }

    out->total = (double)kernels->exp_mass(logits, count, out->best) / (double)mass_of_one;
    out->named = (struct token_logit){named, logits[named]};
    out->ceiling = find_ceiling(logits, count, most_listed);

    /* Backwards, since no order is promised. */
    for (size_t id = count; id-- > 0;) {
        if (logits[id] > out->ceiling) {
            out->tokens[out->count++] = (struct token_logit){(token_id)id, logits[id]};
        }
    }
}
