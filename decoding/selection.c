#include "decoding/selection.h"

#include <assert.h>
#include <float.h>
#include <math.h>

enum {
    FIRST_PIVOT_SAMPLES = 24
};

/* Puts `entry` in its place among the first `count`, which move down to make room. */
static void insert(struct alternative *ranked, size_t count, struct alternative entry)
{
    size_t place = count;
    for (; place > 0 && ranked[place - 1].logprob < entry.logprob; place--) {
        ranked[place] = ranked[place - 1];
    }
    ranked[place] = entry;
}

void selection_top(const struct score_kernels *kernels, const float *values, size_t count,
                   size_t wanted, struct alternative *out)
{
    assert(wanted > 0 && wanted <= count);
    for (size_t i = 0; i < wanted; i++) {
        insert(out, i, (struct alternative){(token_id)i, values[i]});
    }

    for (size_t i = wanted; i < count; i++) {
        float floor = nextafterf(out[wanted - 1].logprob, INFINITY);
        i = kernels->find(values, i, count, floor, INFINITY);
        if (i < count) {
            insert(out, wanted - 1, (struct alternative){(token_id)i, values[i]});
        }
    }
}

/* The boundary is usually near the top, so the best of a few keys rules out most of the row. */
static float first_pivot(const struct weighted_keys *set)
{
    float pivot = -FLT_MAX;
    for (size_t sample = 1; sample <= FIRST_PIVOT_SAMPLES; sample++) {
        float key = set->keys[sample * set->padded / (FIRST_PIVOT_SAMPLES + 1)];
        pivot = key > pivot ? key : pivot;
    }
    return pivot;
}

/* A key from the middle, or from before it when that is padding. */
static float next_pivot(const struct weighted_keys *set)
{
    size_t middle = set->padded / 2;
    while (isinf(set->keys[middle])) {
        middle /= 2;
    }
    return set->keys[middle];
}

static bool is_tied(const struct score_kernels *kernels, const struct weighted_keys *set, float key)
{
    float above = nextafterf(key, INFINITY);
    size_t first = kernels->find(set->keys, 0, set->padded, key, above);
    return kernels->find(set->keys, first + 1, set->padded, key, above) < set->padded;
}

/* Quickselect by mass (Hoare, 1961). The pivots change only how long it takes. */
struct boundary selection_boundary(const struct workspace *workspace,
                                   const struct weighted_keys *set, uint64_t mass)
{
    assert(mass > 0);
    const struct score_kernels *kernels = workspace->kernels;
    struct weighted_keys rest = {workspace->gathered_keys, workspace->gathered_weights, 0};

    /* This first cut leaves the set alone; the later ones work in place. */
    float cut = first_pivot(set);
    kernels->gather(set, cut, INFINITY, &rest);
    uint64_t from_cut = kernels->mass_from(&rest, cut);
    if (from_cut < mass) {
        mass -= from_cut;
        kernels->gather(set, -FLT_MAX, cut, &rest);
    }

    while (rest.padded > 0) {
        float pivot = next_pivot(&rest);
        float above_pivot = nextafterf(pivot, INFINITY);
        uint64_t above = kernels->mass_from(&rest, above_pivot);
        if (above >= mass) {
            kernels->gather(&rest, above_pivot, INFINITY, &rest);
            continue;
        }

        uint64_t with_pivot = kernels->mass_from(&rest, pivot);
        if (with_pivot >= mass) {
            return (struct boundary){pivot, is_tied(kernels, &rest, pivot), mass - above};
        }
        mass -= with_pivot;
        kernels->gather(&rest, -FLT_MAX, pivot, &rest);
    }
    return (struct boundary){.key = -INFINITY};
}
