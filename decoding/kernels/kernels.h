/* The passes over a row of scores, once for each instruction set. All give the same bits.
 *
 * A dropped token's score is -inf. A weight is a float from 0 to 1, and a mass is a sum of weights
 * in units of 2^-40. An array of `padded` elements is filled up with -inf, or with zero weights, to
 * a multiple of 16; one of `count` elements may have any length. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/isa.h"
#include "decoding/noise.h"

/* The mass of a weight of 1. */
static const uint64_t mass_of_one = UINT64_C(1) << 40;

/* Keys with their weights, in any order. */
struct weighted_keys {
    float *keys;
    float *weights;
    size_t padded;
};

struct score_kernels {
    /* The largest value; NaN if any is NaN or +inf. */
    float (*largest)(const float *values, size_t count);

    /* The largest key of a survivor. */
    float (*largest_key)(const float *scores, const float *keys, size_t padded);

    /* score = weight × score + other_weight × other, for each survivor. `other` is taken as at
     * least -1e30, so that a token which it rules out still has a finite score. */
    void (*blend)(float *scores, float weight, const float *others, float other_weight,
                  size_t padded);

    /* The first index from `start` with low <= value < high, or else `count`. */
    size_t (*find)(const float *values, size_t start, size_t count, float low, float high);

    /* The mass of the weights exp(value - best), for a log-sum-exp. */
    uint64_t (*exp_mass)(const float *values, size_t count, float best);

    /* Stores those weights, and returns the exact sum of their masses. */
    uint64_t (*weigh)(const float *scores, size_t padded, float best, float *weights);

    /* The masses of those weights, and of each times its gap, best - score: for an entropy. */
    void (*gap_mass)(const float *scores, size_t padded, float best, uint64_t *mass,
                     uint64_t *mass_of_gaps);

    /* key = -|best - score - gap|, and so -inf for a dropped token. */
    void (*nearness)(const float *scores, size_t padded, float best, float gap, float *keys);

    /* A weight of 1 for each survivor. */
    void (*weigh_equally)(const float *scores, size_t padded, float *weights);

    /* score = (score - origin) × scale */
    void (*rescale)(float *scores, size_t padded, float origin, float scale);

    /* Drops each token whose key is below `floor`. The keys may be the scores. */
    void (*drop_below)(float *scores, const float *keys, size_t padded, float floor);

    /* The mass of the keys that are at least `floor`. */
    uint64_t (*mass_from)(const struct weighted_keys *set, float floor);

    /* Copies those with low <= key < high, in order. `to` may be `from`, and needs room for 16
     * more elements. */
    void (*gather)(const struct weighted_keys *from, float low, float high,
                   struct weighted_keys *to);

    /* The dot product of two vectors. */
    float (*dot)(const float *a, const float *b, size_t count);

    /* The random bits of tokens [64 × block, 64 × block + 64). */
    void (*random_bits)(const struct noise *noise, uint32_t block, uint32_t bits[NOISE_BLOCK]);

    /* The first index with the largest score + noise. Here `padded` is a multiple of 64. */
    size_t (*gumbel_max)(const float *scores, size_t padded, float best, const struct noise *noise);
};

const struct score_kernels *score_kernels_for(enum isa isa);
