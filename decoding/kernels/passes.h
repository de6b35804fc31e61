/* The plain passes of kernels.h, over the operations of base/simd. */
#pragma once

#include <math.h>

#include "decoding/kernels/kernels.h"

enum {
    WHOLE_MASK = (1 << SIMD_WIDTH) - 1,
    RUN_LENGTH = 4 * SIMD_WIDTH,
};

/* The vector at `start`, with dropped scores past the end. */
static inline f32x16 load_scores(const float *values, size_t start, size_t count)
{
    if (start + SIMD_WIDTH <= count) {
        return simd_load(values + start);
    }
    return simd_load_first(values + start, count - start, -INFINITY);
}

static inline uint32_t between_mask(f32x16 values, float low, float high)
{
    return simd_less_mask(values, simd_splat(high)) & ~simd_less_mask(values, simd_splat(low));
}

static float largest(const float *values, size_t count)
{
    f32x16 best = simd_splat(-INFINITY);
    uint32_t sound = WHOLE_MASK;
    for (size_t i = 0; i < count; i += SIMD_WIDTH) {
        f32x16 value = load_scores(values, i, count);
        best = simd_max(best, value);
        sound &= simd_less_mask(value, simd_splat(INFINITY));
    }
    return sound == WHOLE_MASK ? simd_largest(best) : NAN;
}

static size_t find(const float *values, size_t start, size_t count, float low, float high)
{
    for (size_t i = start; i < count; i += SIMD_WIDTH) {
        uint32_t found = between_mask(load_scores(values, i, count), low, high);
        if (found != 0) {
            size_t index = i + (size_t)__builtin_ctz(found);
            return index < count ? index : count;
        }
    }
    return count;
}

/* exp(score - best), by the polynomial of Cephes' exp2f. It is a third shorter than simd_exp, as it
 * need not go above 1, or below what rounds to no mass. */
static inline f32x16 weight_of(f32x16 score, float best)
{
    const f32x16 log2_e = simd_splat(1.44269504088896341F);
    f32x16 gap = simd_max(simd_sub(score, simd_splat(best)), simd_splat(-40.0F));

    /* Adding 1.5 × 2^23 rounds the power of two to an integer n, with n + 127 in the low bits. */
    const f32x16 shifter = simd_splat(12582912.0F + 127.0F);
    f32x16 shifted = simd_fma(gap, log2_e, shifter);
    f32x16 r = simd_fma(gap, log2_e, simd_sub(shifter, shifted));

    f32x16 series = simd_splat(1.535336188319500e-4F);
    series = simd_fma(series, r, simd_splat(1.339887440266574e-3F));
    series = simd_fma(series, r, simd_splat(9.618437357674640e-3F));
    series = simd_fma(series, r, simd_splat(5.550332471162809e-2F));
    series = simd_fma(series, r, simd_splat(2.402264791363012e-1F));
    series = simd_fma(series, r, simd_splat(6.931472028550421e-1F));
    series = simd_fma(series, r, simd_splat(1.0F));
    return simd_mul(series, simd_exponent_from_low_bits(shifted));
}

static uint64_t exp_mass(const float *values, size_t count, float best)
{
    fixed_sum mass = simd_fixed_zero();
    size_t i = 0;

    /* No selection depends on this sum, so four vectors can share one move to fixed point. */
    for (; i + RUN_LENGTH <= count; i += RUN_LENGTH) {
        f32x16 run = weight_of(simd_load(values + i), best);
#pragma GCC unroll 4
        for (size_t j = SIMD_WIDTH; j < RUN_LENGTH; j += SIMD_WIDTH) {
            run = simd_add(run, weight_of(simd_load(values + i + j), best));
        }
        mass = simd_fixed_add(mass, run);
    }

    for (; i < count; i += SIMD_WIDTH) {
        mass = simd_fixed_add(mass, weight_of(load_scores(values, i, count), best));
    }
    return simd_fixed_total(mass);
}

static uint64_t weigh(const float *scores, size_t padded, float best, float *weights)
{
    fixed_sum mass = simd_fixed_zero();
    for (size_t i = 0; i < padded; i += SIMD_WIDTH) {
        f32x16 weight = weight_of(simd_load(scores + i), best);
        simd_store(weights + i, weight);
        mass = simd_fixed_add(mass, weight);
    }
    return simd_fixed_total(mass);
}

static void gap_mass(const float *scores, size_t padded, float best, uint64_t *mass,
                     uint64_t *mass_of_gaps)
{
    fixed_sum weights = simd_fixed_zero();
    fixed_sum gaps = simd_fixed_zero();
    for (size_t i = 0; i < padded; i += SIMD_WIDTH) {
        f32x16 score = simd_load(scores + i);
        f32x16 weight = weight_of(score, best);

        /* Capped as in weight_of, where the product rounds to no mass. */
        f32x16 gap = simd_min(simd_sub(simd_splat(best), score), simd_splat(40.0F));
        weights = simd_fixed_add(weights, weight);
        gaps = simd_fixed_add(gaps, simd_mul(weight, gap));
    }
    *mass = simd_fixed_total(weights);
    *mass_of_gaps = simd_fixed_total(gaps);
}

static void nearness(const float *scores, size_t padded, float best, float gap, float *keys)
{
    const f32x16 centre = simd_splat(gap);
    for (size_t i = 0; i < padded; i += SIMD_WIDTH) {
        f32x16 own = simd_sub(simd_splat(best), simd_load(scores + i));
        simd_store(keys + i, simd_min(simd_sub(own, centre), simd_sub(centre, own)));
    }
}

static void weigh_equally(const float *scores, size_t padded, float *weights)
{
    const f32x16 dropped = simd_splat(-INFINITY);
    for (size_t i = 0; i < padded; i += SIMD_WIDTH) {
        f32x16 score = simd_load(scores + i);
        simd_store(weights + i, simd_select_less(dropped, score, simd_splat(1), simd_splat(0)));
    }
}

static void rescale(float *scores, size_t padded, float origin, float scale)
{
    for (size_t i = 0; i < padded; i += SIMD_WIDTH) {
        f32x16 gap = simd_sub(simd_load(scores + i), simd_splat(origin));
        simd_store(scores + i, simd_mul(gap, simd_splat(scale)));
    }
}

static void drop_below(float *scores, const float *keys, size_t padded, float floor)
{
    const f32x16 dropped = simd_splat(-INFINITY);
    for (size_t i = 0; i < padded; i += SIMD_WIDTH) {
        f32x16 key = simd_load(keys + i);
        f32x16 score = simd_load(scores + i);
        simd_store(scores + i, simd_select_less(key, simd_splat(floor), dropped, score));
    }
}

static uint64_t mass_from(const struct weighted_keys *set, float floor)
{
    fixed_sum mass = simd_fixed_zero();
    for (size_t i = 0; i < set->padded; i += SIMD_WIDTH) {
        f32x16 key = simd_load(set->keys + i);
        f32x16 weight = simd_load(set->weights + i);
        mass =
            simd_fixed_add(mass, simd_select_less(key, simd_splat(floor), simd_splat(0), weight));
    }
    return simd_fixed_total(mass);
}

static void gather(const struct weighted_keys *from, float low, float high,
                   struct weighted_keys *to)
{
    const struct weighted_keys in = *from;
    const struct weighted_keys out = *to;

    size_t count = 0;
    for (size_t i = 0; i < in.padded; i += SIMD_WIDTH) {
        f32x16 key = simd_load(in.keys + i);
        uint32_t inside = between_mask(key, low, high);
        simd_store_selected(out.weights + count, inside, simd_load(in.weights + i));
        count += simd_store_selected(out.keys + count, inside, key);
    }

    simd_store(out.keys + count, simd_splat(-INFINITY));
    simd_store(out.weights + count, simd_splat(0));
    to->padded = (count + SIMD_WIDTH - 1) / SIMD_WIDTH * SIMD_WIDTH;
}
