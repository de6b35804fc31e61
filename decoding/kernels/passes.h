/* The plain passes of kernels.h, over the operations of base/simd. */
#pragma once

#include <math.h>

#include "base/simd/exp.h"
#include "decoding/kernels/kernels.h"

enum {
    WHOLE_MASK = (1 << SIMD_WIDTH) - 1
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

static uint64_t exp_mass(const float *values, size_t count, float best)
{
    fixed_sum mass = simd_fixed_zero();
    for (size_t i = 0; i < count; i += SIMD_WIDTH) {
        f32x16 gap = simd_sub(load_scores(values, i, count), simd_splat(best));
        mass = simd_fixed_add(mass, simd_exp(gap));
    }
    return simd_fixed_total(mass);
}

static uint64_t weigh(const float *scores, size_t padded, float best, float *weights)
{
    fixed_sum mass = simd_fixed_zero();
    for (size_t i = 0; i < padded; i += SIMD_WIDTH) {
        f32x16 weight = simd_exp(simd_sub(simd_load(scores + i), simd_splat(best)));
        simd_store(weights + i, weight);
        mass = simd_fixed_add(mass, weight);
    }
    return simd_fixed_total(mass);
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
