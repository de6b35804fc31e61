/* Vectors of 16 floats in plain C. This file defines what each operation means; avx2.h and
 * avx512.h give the same bits faster.
 *
 * A kernel is written once, as static functions in a header, over these operations. One small C
 * file per instruction set includes one of the three, then the kernel, and exports a table. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    SIMD_WIDTH = 16
};

typedef struct {
    float at[SIMD_WIDTH];
} f32x16;

static inline f32x16 simd_splat(float value)
{
    f32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = value;
    }
    return out;
}

static inline f32x16 simd_load(const float *from)
{
    f32x16 out;
    memcpy(out.at, from, sizeof out.at);
    return out;
}

/* Reads only `count` floats, at most 16; the other elements are `fill`. */
static inline f32x16 simd_load_first(const float *from, size_t count, float fill)
{
    f32x16 out = simd_splat(fill);
    memcpy(out.at, from, count * sizeof *from);
    return out;
}

static inline void simd_store(float *to, f32x16 a)
{
    memcpy(to, a.at, sizeof a.at);
}

static inline void simd_store_first(float *to, size_t count, f32x16 a)
{
    memcpy(to, a.at, count * sizeof *to);
}

static inline f32x16 simd_add(f32x16 a, f32x16 b)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] = a.at[i] + b.at[i];
    }
    return a;
}

static inline f32x16 simd_sub(f32x16 a, f32x16 b)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] = a.at[i] - b.at[i];
    }
    return a;
}

static inline f32x16 simd_mul(f32x16 a, f32x16 b)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] = a.at[i] * b.at[i];
    }
    return a;
}

static inline f32x16 simd_div(f32x16 a, f32x16 b)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] = a.at[i] / b.at[i];
    }
    return a;
}

/* Like simd_min, gives b when either is NaN. */
static inline f32x16 simd_max(f32x16 a, f32x16 b)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] = a.at[i] > b.at[i] ? a.at[i] : b.at[i];
    }
    return a;
}

static inline f32x16 simd_min(f32x16 a, f32x16 b)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] = a.at[i] < b.at[i] ? a.at[i] : b.at[i];
    }
    return a;
}

/* a × b + c, rounded once. */
static inline f32x16 simd_fma(f32x16 a, f32x16 b, f32x16 c)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        c.at[i] = fmaf(a.at[i], b.at[i], c.at[i]);
    }
    return c;
}

/* a < b ? yes : no */
static inline f32x16 simd_select_less(f32x16 a, f32x16 b, f32x16 yes, f32x16 no)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        yes.at[i] = a.at[i] < b.at[i] ? yes.at[i] : no.at[i];
    }
    return yes;
}

/* The floats whose exponent fields are the low bits of each element of `a`. */
static inline f32x16 simd_exponent_from_low_bits(f32x16 a)
{
    uint32_t bits[SIMD_WIDTH];
    memcpy(bits, a.at, sizeof bits);
    for (int i = 0; i < SIMD_WIDTH; i++) {
        bits[i] <<= 23;
    }
    memcpy(a.at, bits, sizeof bits);
    return a;
}

/* The one tree for sums across a vector: fold the upper half onto the lower, four times. */
static inline float simd_sum(f32x16 a)
{
    for (int half = SIMD_WIDTH / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; i++) {
            a.at[i] += a.at[i + half];
        }
    }
    return a.at[0];
}

static inline float simd_largest(f32x16 a)
{
    for (int half = SIMD_WIDTH / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; i++) {
            a.at[i] = a.at[i] > a.at[i + half] ? a.at[i] : a.at[i + half];
        }
    }
    return a.at[0];
}
