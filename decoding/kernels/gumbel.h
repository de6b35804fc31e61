/* Gumbel-max over a row, over the operations of base/simd; noise.h defines the noise.
 *
 * Exact noise takes two logarithms, so it is computed only for the handful of tokens that could
 * still take the lead, going by a cheap upper bound. A block in which no score is within reach of
 * the lead needs no random bits at all. Neither shortcut changes the winner. */
#pragma once

#include <assert.h>
#include <stdbool.h>

#include "decoding/kernels/kernels.h"

enum {
    PHILOX_WORDS = 4,
    PHILOX_ROUNDS = 10,
};

/* Covers the rounding of the floats that decide who may still win. */
static const float bound_margin = 0.01F;

/* The best token so far, with its score + noise less the row's best score. */
struct leader {
    size_t index;
    double value;
};

static inline __attribute__((always_inline)) void philox(const struct noise *noise, uint32_t block,
                                                         u32x16 words[PHILOX_WORDS])
{
    u32x16 first = simd_words_from(block * SIMD_WIDTH);
    u32x16 second = simd_words_splat(noise->position);
    u32x16 third = simd_words_splat((uint32_t)noise->stream.high);
    u32x16 fourth = simd_words_splat((uint32_t)(noise->stream.high >> 32));
    uint32_t low_key = (uint32_t)noise->stream.low;
    uint32_t high_key = (uint32_t)(noise->stream.low >> 32);

#ifdef __AVX2__ /* the portable rounds are loops themselves, and too large to unroll */
#pragma GCC unroll 10
#endif
    for (int round = 0; round < PHILOX_ROUNDS; round++) {
        u32x16 keyed_second = simd_words_xor(second, simd_words_splat(low_key));
        u32x16 keyed_fourth = simd_words_xor(fourth, simd_words_splat(high_key));

        u32x16 first_high;
        u32x16 third_high;
        simd_words_multiply(first, 0xD2511F53, &first_high, &fourth);
        simd_words_multiply(third, 0xCD9E8D57, &third_high, &second);
        first = simd_words_xor(third_high, keyed_second);
        third = simd_words_xor(first_high, keyed_fourth);

        low_key += 0x9E3779B9;
        high_key += 0xBB67AE85;
    }

    words[0] = first;
    words[1] = second;
    words[2] = third;
    words[3] = fourth;
}

static void random_bits(const struct noise *noise, uint32_t block, uint32_t bits[NOISE_BLOCK])
{
    u32x16 words[PHILOX_WORDS];
    philox(noise, block, words);
    for (size_t word = 0; word < PHILOX_WORDS; word++) {
        simd_words_store(bits + word * SIMD_WIDTH, words[word]);
    }
}

/* The noise is at most -ln v, and v is at least (bits / 2) × 2^-31. A positive float's bit
 * pattern, times 2^-23 and less 127, is at most its base 2 logarithm. */
static inline f32x16 noise_bound(u32x16 bits)
{
    const float ln2 = 0.693147181F;
    f32x16 pattern = simd_bits_as_number(simd_words_halved(bits));
    return simd_fma(pattern, simd_splat(-ln2 * 0x1p-23F), simd_splat(ln2 * (127 + 31)));
}

static inline bool is_within_reach(const float *block, float best, float lead)
{
    f32x16 top = simd_load(block);
#pragma GCC unroll 4
    for (size_t i = SIMD_WIDTH; i < NOISE_BLOCK; i += SIMD_WIDTH) {
        top = simd_max(top, simd_load(block + i));
    }
    return simd_less_mask(simd_splat(lead - noise_highest), simd_sub(top, simd_splat(best))) != 0;
}

/* Gives exact noise to those of the 16 tokens from `start` whose bounds pass the lead. */
static __attribute__((noinline)) void challenge(const float *scores, size_t start, float best,
                                                u32x16 words, struct leader *leader)
{
    uint32_t bits[SIMD_WIDTH];
    float bounds[SIMD_WIDTH];
    simd_words_store(bits, words);
    simd_store(bounds, noise_bound(words));

    for (size_t i = 0; i < SIMD_WIDTH; i++) {
        double gap = (double)scores[start + i] - best;
        if (gap + bounds[i] + bound_margin < leader->value) {
            continue;
        }

        double value = gap + noise_gumbel(bits[i]);
        if (value > leader->value) {
            *leader = (struct leader){start + i, value};
        }
    }
}

static size_t gumbel_max(const float *scores, size_t padded, float best, const struct noise *noise)
{
    /* The best token will pass this, whatever its noise. */
    struct leader leader = {padded, noise_lowest};

    for (size_t start = 0; start < padded; start += NOISE_BLOCK) {
        float lead = (float)leader.value - bound_margin;
        if (!is_within_reach(scores + start, best, lead)) {
            continue;
        }

        u32x16 words[PHILOX_WORDS];
        philox(noise, (uint32_t)(start / NOISE_BLOCK), words);

#pragma GCC unroll 4
        for (size_t word = 0; word < PHILOX_WORDS; word++) {
            size_t first = start + word * SIMD_WIDTH;
            f32x16 gap = simd_sub(simd_load(scores + first), simd_splat(best));
            if (simd_less_mask(simd_splat(lead), simd_add(gap, noise_bound(words[word]))) != 0) {
                challenge(scores, first, best, words[word], &leader);
            }
        }
    }

    assert(leader.index < padded);
    return leader.index;
}
