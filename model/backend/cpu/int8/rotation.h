/* Rotating numbers and rounding them to bytes. The including file chooses the vector operations.
 *
 * One scale for a whole row fails when a few numbers are far larger than the rest. A rotation
 * spreads those over their neighbours, and keeps every dot product (QuaRot: Ashkboos et al., 2024).
 * It works in runs: a change of some signs, and then a Hadamard transform. If the runs do not fill
 * the row, the last one is moved back to end with it. The signs keep that overlap, and a row whose
 * numbers are all positive, from adding up in one place. */
#pragma once

#include <math.h>

#include "base/bounds.h"
#include "model/backend/cpu/int8/kernels.h"

enum {
    LONGEST_RUN = 256,
    LONGEST_RUN_VECTORS = LONGEST_RUN / SIMD_WIDTH,
    BLOCK_VECTORS = INT8_BLOCK / SIMD_WIDTH,
};

/* Drawn at random, once. */
static const float rotation_signs[LONGEST_RUN] = {
    -1, 1,  -1, 1,  1,  1,  -1, 1,  1,  1,  1,  -1, -1, 1,  1,  1,  -1, 1,  1,  1,  1,  -1, 1,  1,
    1,  1,  -1, -1, 1,  1,  -1, 1,  1,  1,  -1, 1,  1,  1,  1,  -1, -1, -1, -1, -1, -1, -1, 1,  1,
    1,  1,  -1, -1, -1, -1, -1, 1,  1,  -1, 1,  -1, 1,  -1, -1, 1,  1,  -1, -1, -1, -1, -1, 1,  1,
    -1, -1, 1,  1,  -1, -1, -1, -1, -1, 1,  -1, -1, 1,  1,  -1, 1,  1,  -1, 1,  1,  -1, -1, -1, 1,
    1,  -1, -1, -1, 1,  -1, -1, -1, -1, -1, 1,  1,  1,  1,  1,  1,  1,  1,  -1, 1,  -1, -1, 1,  1,
    -1, -1, -1, 1,  1,  -1, -1, -1, -1, -1, 1,  -1, -1, 1,  1,  1,  1,  -1, 1,  1,  -1, 1,  1,  1,
    1,  1,  -1, 1,  1,  1,  -1, 1,  -1, -1, -1, -1, 1,  1,  -1, -1, -1, -1, -1, 1,  1,  1,  -1, -1,
    -1, 1,  1,  1,  -1, 1,  1,  -1, 1,  -1, -1, 1,  -1, 1,  -1, 1,  1,  1,  -1, 1,  1,  -1, -1, 1,
    1,  -1, -1, -1, 1,  -1, -1, -1, -1, 1,  1,  1,  1,  -1, 1,  -1, 1,  -1, 1,  -1, -1, 1,  1,  -1,
    1,  -1, 1,  -1, -1, 1,  -1, -1, -1, 1,  1,  1,  1,  1,  1,  -1, 1,  -1, -1, 1,  1,  1,  1,  1,
    1,  -1, 1,  1,  1,  -1, 1,  -1, 1,  -1, -1, -1, 1,  1,  -1, -1,
};

/* Inlined with constant `vectors` and `is_inverse`, so that the run stays in registers. */
static inline __attribute__((always_inline)) void transform_run(float *values, const size_t vectors,
                                                                const bool is_inverse)
{
    const f32x16 size = simd_splat(1.0F / sqrtf((float)(vectors * SIMD_WIDTH)));
    f32x16 run[LONGEST_RUN_VECTORS];

#pragma GCC unroll 16
    for (size_t v = 0; v < vectors; v++) {
        f32x16 factors = simd_mul(simd_load(rotation_signs + v * SIMD_WIDTH), size);
        f32x16 x = simd_load(values + v * SIMD_WIDTH);
        run[v] = simd_hadamard(is_inverse ? x : simd_mul(x, factors));
    }

#pragma GCC unroll 4
    for (size_t distance = 1; distance < LONGEST_RUN_VECTORS; distance *= 2) {
#pragma GCC unroll 16
        for (size_t v = 0; v < vectors; v++) {
            if ((v & distance) != 0) {
                f32x16 lower = run[v - distance];
                run[v - distance] = simd_add(lower, run[v]);
                run[v] = simd_sub(lower, run[v]);
            }
        }
    }

#pragma GCC unroll 16
    for (size_t v = 0; v < vectors; v++) {
        f32x16 factors = simd_mul(simd_load(rotation_signs + v * SIMD_WIDTH), size);
        simd_store(values + v * SIMD_WIDTH, is_inverse ? simd_mul(run[v], factors) : run[v]);
    }
}

static inline __attribute__((always_inline)) void transform_runs(float *values, size_t size,
                                                                 const bool is_inverse)
{
    size_t run = LONGEST_RUN;
    while (run > size) {
        run /= 2;
    }

    size_t count = (size - 1) >> __builtin_ctzl(run);
    for (size_t i = 0; i <= count; i++) {
        float *first = values + size_min((is_inverse ? count - i : i) * run, size - run);
#pragma GCC unroll 5
        for (size_t vectors = 1; vectors <= LONGEST_RUN_VECTORS; vectors *= 2) {
            if (run == vectors * SIMD_WIDTH) {
                transform_run(first, vectors, is_inverse);
            }
        }
    }
}

/* `size` is a multiple of 16. */
static void rotate(float *values, size_t size)
{
    transform_runs(values, size, false);
}

static void rotate_back(float *values, size_t size)
{
    transform_runs(values, size, true);
}

/* This and round_to_bytes take whole blocks. The operands are so ordered that it gives NaN for a
 * rotated run of NaN, even with padding after it. */
static inline float largest_size(const float *values, size_t size, float at_least)
{
    f32x16 sizes = simd_splat(at_least);
    for (const float *block = values; block < values + size; block += INT8_BLOCK) {
        f32x16 high = simd_load(block);
        f32x16 low = high;
#pragma GCC unroll 4
        for (size_t v = 1; v < BLOCK_VECTORS; v++) {
            high = simd_max(simd_load(block + v * SIMD_WIDTH), high);
            low = simd_min(simd_load(block + v * SIMD_WIDTH), low);
        }
        sizes = simd_max(sizes, simd_max(high, simd_sub(simd_splat(0.0F), low)));
    }
    return simd_largest(sizes);
}

static inline void round_to_bytes(const float *values, size_t size, float factor, uint8_t *out,
                                  size_t block_stride)
{
    for (const float *block = values; block < values + size; block += INT8_BLOCK) {
        f32x16 scaled[BLOCK_VECTORS];
#pragma GCC unroll 4
        for (size_t v = 0; v < BLOCK_VECTORS; v++) {
            scaled[v] = simd_fma(simd_load(block + v * SIMD_WIDTH), simd_splat(factor),
                                 simd_splat((float)INT8_ROW_OFFSET));
        }
        simd_store_bytes(out, scaled);
        out += block_stride;
    }
}

/* `size` is a multiple of 16, and zeros follow it to the end of the block. */
static float quantise(float *values, size_t size, uint8_t *out, size_t block_stride)
{
    rotate(values, size);
    float largest = largest_size(values, size, INT8_SMALLEST_RANGE);
    round_to_bytes(values, size, (float)INT8_LIMIT / largest, out, block_stride);
    return largest / (float)INT8_LIMIT;
}
