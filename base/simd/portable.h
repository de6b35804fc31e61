/* Vectors of 16 floats in plain C. This file defines what each operation means; avx2.h,
 * avx512.h and neon.h give the same bits faster.
 *
 * A kernel is written once, as static functions in a header, over these operations. One small C
 * file per instruction set includes one of the four, then the kernel, and exports a table. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/half.h"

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

static inline f32x16 simd_load_bf16(const uint16_t *from)
{
    f32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = half_widen_bf16(from[i]);
    }
    return out;
}

static inline f32x16 simd_load_f16(const uint16_t *from)
{
    f32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = half_widen_f16(from[i]);
    }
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

/* For elements from 0 to 127: a - floor(a), where a zero may have either sign. */
static inline f32x16 simd_fraction(f32x16 a)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] -= floorf(a.at[i]);
    }
    return a;
}

/* a × 2^floor(exponent), for exponents from 0 to 127. */
static inline f32x16 simd_scale(f32x16 a, f32x16 exponent)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        exponent.at[i] = floorf(exponent.at[i]) + (0x1.8p23F + 127.0F);
    }
    return simd_mul(a, simd_exponent_from_low_bits(exponent));
}

/* The Hadamard transform of the 16 elements, not normalised: at distances of 1, 2, 4 and 8 in turn,
 * each pair becomes its sum and its difference. */
static inline f32x16 simd_hadamard(f32x16 a)
{
    for (int distance = 1; distance < SIMD_WIDTH; distance *= 2) {
        f32x16 before = a;
        for (int i = 0; i < SIMD_WIDTH; i++) {
            float other = before.at[i ^ distance];
            a.at[i] = (i & distance) == 0 ? other + before.at[i] : other - before.at[i];
        }
    }
    return a;
}

/* Each as the nearest float. */
static inline f32x16 simd_load_integers(const int32_t *from)
{
    f32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = (float)from[i];
    }
    return out;
}

/* Four vectors as 64 bytes: each element rounded to the nearest whole number, ties to even, and
 * held to 0..255. Any byte may stand for NaN, and for an element beyond ± 2^31. */
static inline void simd_store_bytes(uint8_t *to, const f32x16 *four)
{
    for (int v = 0; v < 4; v++) {
        f32x16 held = simd_min(simd_max(four[v], simd_splat(0.0F)), simd_splat(255.0F));
        for (int i = 0; i < SIMD_WIDTH; i++) {
            *to++ = (uint8_t)(held.at[i] + 0x1p23F - 0x1p23F);
        }
    }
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

/* Bit i is set where element i of a is less than that of b. */
static inline uint32_t simd_less_mask(f32x16 a, f32x16 b)
{
    uint32_t mask = 0;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        mask |= (uint32_t)(a.at[i] < b.at[i]) << i;
    }
    return mask;
}

/* Stores the elements that `mask` selects side by side, and returns how many they are. It may
 * write anything to the rest of the 16 floats at `to`. */
static inline size_t simd_store_selected(float *to, uint32_t mask, f32x16 a)
{
    size_t count = 0;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        to[count] = a.at[i];
        count += (mask >> i) & 1;
    }
    return count;
}

/* A sum in fixed point, in units of 2^-40. Being an integer, it does not depend on the order. */
typedef uint64_t fixed_sum;

static inline fixed_sum simd_fixed_zero(void)
{
    return 0;
}

/* Adds each element, from 0 to below 2^12, rounded to the nearest unit. */
static inline fixed_sum simd_fixed_add(fixed_sum sum, f32x16 a)
{
    /* Doubles from 2^12 to 2^13 are one unit apart, so their low bits count units. */
    for (int i = 0; i < SIMD_WIDTH; i++) {
        double shifted = (double)a.at[i] + 0x1p12;
        uint64_t bits = 0;
        memcpy(&bits, &shifted, sizeof bits);
        sum += bits & ((UINT64_C(1) << 52) - 1);
    }
    return sum;
}

static inline uint64_t simd_fixed_total(fixed_sum sum)
{
    return sum;
}

/* Vectors of 16 unsigned words. */
typedef struct {
    uint32_t at[SIMD_WIDTH];
} u32x16;

static inline u32x16 simd_words_splat(uint32_t value)
{
    u32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = value;
    }
    return out;
}

/* first, first + 1, ... first + 15 */
static inline u32x16 simd_words_from(uint32_t first)
{
    u32x16 out;
    for (uint32_t i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = first + i;
    }
    return out;
}

static inline void simd_words_store(uint32_t *to, u32x16 a)
{
    memcpy(to, a.at, sizeof a.at);
}

static inline u32x16 simd_words_xor(u32x16 a, u32x16 b)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] ^= b.at[i];
    }
    return a;
}

/* The two halves of each 64-bit product. */
static inline void simd_words_multiply(u32x16 a, uint32_t factor, u32x16 *high, u32x16 *low)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        uint64_t product = (uint64_t)a.at[i] * factor;
        high->at[i] = (uint32_t)(product >> 32);
        low->at[i] = (uint32_t)product;
    }
}

/* Half of each word, rounded down, as the nearest float. */
static inline f32x16 simd_words_halved(u32x16 a)
{
    f32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = (float)(int32_t)(a.at[i] >> 1);
    }
    return out;
}

/* The bit pattern of each element, read as a signed integer, as the nearest float. */
static inline f32x16 simd_bits_as_number(f32x16 a)
{
    int32_t bits[SIMD_WIDTH];
    memcpy(bits, a.at, sizeof bits);
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] = (float)bits[i];
    }
    return a;
}

static inline u32x16 simd_words_load(const uint32_t *from)
{
    u32x16 out;
    memcpy(out.at, from, sizeof out.at);
    return out;
}

/* A word from each of 16 bytes. */
static inline u32x16 simd_words_load_bytes(const uint8_t *from)
{
    u32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = from[i];
    }
    return out;
}

static inline u32x16 simd_words_and(u32x16 a, u32x16 b)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] &= b.at[i];
    }
    return a;
}

static inline u32x16 simd_words_or(u32x16 a, u32x16 b)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] |= b.at[i];
    }
    return a;
}

/* (a & b) | c */
static inline u32x16 simd_words_and_or(u32x16 a, u32x16 b, u32x16 c)
{
    return simd_words_or(simd_words_and(a, b), c);
}

/* By fewer than 32 bits. */
static inline u32x16 simd_words_shift_left(u32x16 a, unsigned count)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] <<= count;
    }
    return a;
}

static inline u32x16 simd_words_shift_right(u32x16 a, unsigned count)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        a.at[i] >>= count;
    }
    return a;
}

/* The same bits. */
static inline f32x16 simd_words_as_floats(u32x16 a)
{
    f32x16 out;
    memcpy(out.at, a.at, sizeof out.at);
    return out;
}

static inline u32x16 simd_floats_as_words(f32x16 a)
{
    u32x16 out;
    memcpy(out.at, a.at, sizeof out.at);
    return out;
}

/* The entries of a table of 16 that the lowest four bits choose. */
static inline f32x16 simd_look_up(f32x16 table, u32x16 index)
{
    f32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = table.at[index.at[i] % 16];
    }
    return out;
}
