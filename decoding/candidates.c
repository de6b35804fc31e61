#include "decoding/candidates.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/bounds.h"
#include "base/exact.h"
#include "decoding/selection.h"

static const struct score_kernels *kernels_of(const struct candidates *set)
{
    return set->workspace->kernels;
}

void candidates_ban_each(struct candidates *set, const struct token_list *tokens)
{
    for (size_t i = 0; i < tokens->count; i++) {
        candidates_ban(set, tokens->ids[i]);
    }
}

void candidates_load(struct candidates *set, struct workspace *workspace, const float *scores,
                     size_t count, float best)
{
    assert(count <= workspace->vocabulary_size);
    *set = (struct candidates){
        .workspace = workspace,
        .scores = workspace->scores,
        .count = count,
        .padded = (count + NOISE_BLOCK - 1) / NOISE_BLOCK * NOISE_BLOCK,
        .best = best,
    };

    memcpy(set->scores, scores, count * sizeof *scores);
    for (size_t i = count; i < set->padded; i++) {
        set->scores[i] = -INFINITY;
    }
}

void candidates_refresh(struct candidates *set)
{
    set->best = kernels_of(set)->largest(set->scores, set->padded);
    set->needs_refresh = false;
}

void candidates_ban(struct candidates *set, token_id id)
{
    if (candidates_has(set, id)) {
        candidates_change(set, id, -INFINITY);
    }
}

void candidates_scale(struct candidates *set, float factor)
{
    assert(factor > 0 && isfinite(factor));
    kernels_of(set)->rescale(set->scores, set->padded, set->best, factor);
    set->best = 0;
}

double candidates_total(const struct candidates *set)
{
    uint64_t mass = kernels_of(set)->exp_mass(set->scores, set->padded, set->best);
    return (double)mass / (double)mass_of_one;
}

void candidates_normalise(struct candidates *set)
{
    candidates_normalise_by(set, candidates_total(set));
}

void candidates_normalise_by(struct candidates *set, double total)
{
    float log_total = (float)exact_log(total);

    /* Two steps, because best + log_total would lose digits when the scores are large. */
    candidates_scale(set, 1);
    kernels_of(set)->rescale(set->scores, set->padded, log_total, 1);
    set->best = -log_total;
}

/* The expected value of best - score. A token's surprise is that gap plus ln total. */
static double mean_gap(const struct candidates *set, double *total)
{
    uint64_t mass = 0;
    uint64_t mass_of_gaps = 0;
    kernels_of(set)->gap_mass(set->scores, set->padded, set->best, &mass, &mass_of_gaps);
    *total = (double)mass / (double)mass_of_one;
    return (double)mass_of_gaps / (double)mass;
}

double candidates_entropy(const struct candidates *set, double *total)
{
    double gap = mean_gap(set, total);
    return gap + exact_log(*total);
}

float *candidates_typicality(const struct candidates *set)
{
    double total = 0;
    float *keys = set->workspace->rule_scratch;
    kernels_of(set)->nearness(set->scores, set->padded, set->best, (float)mean_gap(set, &total),
                              keys);
    return keys;
}

/* The lowest float that is at least `bound`. */
static float round_up(double bound)
{
    float nearest = (float)bound;
    return nearest < bound ? nextafterf(nearest, INFINITY) : nearest;
}

void candidates_keep_ratio(struct candidates *set, double ratio)
{
    if (ratio > 1) {
        candidates_keep_only(set, candidates_argmax(set));
        return;
    }

    /* A ratio of probabilities is a difference of scores, so this needs no softmax or sort. */
    float floor = round_up(set->best + exact_log(ratio));
    kernels_of(set)->drop_below(set->scores, set->scores, set->padded, floor);
}

void candidates_keep_above_by(struct candidates *set, const float *keys, double floor)
{
    const struct score_kernels *kernels = kernels_of(set);
    float highest = kernels->largest(keys, set->padded);
    if (highest <= floor) {
        candidates_keep_only(set, (token_id)kernels->find(keys, 0, set->count, highest, INFINITY));
        return;
    }

    kernels->drop_below(set->scores, keys, set->padded, round_up(nextafter(floor, INFINITY)));
    candidates_refresh(set);
}

/* Keeps the shortest run of tokens, by descending key, whose weights reach `mass`. */
static void keep_mass(struct candidates *set, float *keys, uint64_t mass)
{
    const struct score_kernels *kernels = kernels_of(set);
    const struct weighted_keys all = {keys, set->workspace->weights, set->padded};
    struct boundary boundary = selection_boundary(set->workspace, &all, mass);
    if (isinf(boundary.key)) {
        return;
    }

    kernels->drop_below(set->scores, keys, set->padded, boundary.key);
    if (!boundary.is_tied) {
        return;
    }

    float above = nextafterf(boundary.key, INFINITY);
    uint64_t taken = 0;
    size_t tied = kernels->find(keys, 0, set->padded, boundary.key, above);
    while (tied < set->padded) {
        if (taken < boundary.mass) {
            taken += (uint64_t)rint((double)all.weights[tied] * (double)mass_of_one);
        } else {
            set->scores[tied] = -INFINITY;
        }
        tied = kernels->find(keys, tied + 1, set->padded, boundary.key, above);
    }
}

static void keep_probability(struct candidates *set, float *keys, double probability)
{
    assert(probability > 0 && probability <= 1);
    float *weights = set->workspace->weights;
    uint64_t total = kernels_of(set)->weigh(set->scores, set->padded, set->best, weights);
    total += (uint64_t)ceil(set->unlisted_weight * (double)mass_of_one);
    keep_mass(set, keys, (uint64_t)ceil(probability * (double)total));
}

void candidates_keep_count(struct candidates *set, size_t count)
{
    if (count < set->count) {
        kernels_of(set)->weigh_equally(set->scores, set->padded, set->workspace->weights);
        keep_mass(set, set->scores, count * mass_of_one);
    }
}

void candidates_keep_probability(struct candidates *set, double probability)
{
    keep_probability(set, set->scores, probability);
}

void candidates_keep_probability_by(struct candidates *set, float *keys, double probability)
{
    keep_probability(set, keys, probability);
    candidates_refresh(set);
}

void candidates_keep_only(struct candidates *set, token_id id)
{
    set->best = set->scores[id];
    kernels_of(set)->drop_below(set->scores, set->scores, set->padded, INFINITY);
    set->scores[id] = set->best;
}

token_id candidates_argmax(const struct candidates *set)
{
    size_t index = kernels_of(set)->find(set->scores, 0, set->count, set->best, INFINITY);
    assert(index < set->count);
    return (token_id)index;
}

size_t candidates_top(const struct candidates *set, size_t wanted, struct alternative *out)
{
    size_t count = size_min(wanted, set->count);
    selection_top(kernels_of(set), set->scores, set->count, count, out);

    while (count > 0 && isinf(out[count - 1].logprob)) {
        count--;
    }
    return count;
}

token_id candidates_sample(const struct candidates *set, const struct noise *noise)
{
    return (token_id)kernels_of(set)->gumbel_max(set->scores, set->padded, set->best, noise);
}
