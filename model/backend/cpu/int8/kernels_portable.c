/* Dot products in plain C. This file defines what each operation means. */
#include "base/simd/portable.h"

enum {
    TILE_ROWS = 4,
    PANEL_VECTORS = 1,
    /* How many inputs one dot_add takes. */
    STEP_DEPTH = 1,
};

/* A quantised activation, at the width that dot_add wants. */
typedef int16_t dot_operand;

typedef struct {
    int32_t at[SIMD_WIDTH];
} i32x16;

/* STEP_DEPTH weights for each of 16 columns. */
typedef struct {
    int16_t at[SIMD_WIDTH];
} dot_weights;

static inline i32x16 dot_splat(int32_t value)
{
    i32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = value;
    }
    return out;
}

static inline dot_weights dot_load(const uint8_t *weights)
{
    dot_weights out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = weights[i];
    }
    return out;
}

/* Adds to each column's sum its weights times the STEP_DEPTH values, exactly. */
static inline i32x16 dot_add(i32x16 sums, dot_weights weights, const dot_operand *values)
{
    for (int i = 0; i < SIMD_WIDTH; i++) {
        sums.at[i] += weights.at[i] * values[0];
    }
    return sums;
}

/* Exact too, as a block's sum stays below 2^24. */
static inline f32x16 dot_floats(i32x16 sums)
{
    f32x16 out;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        out.at[i] = (float)sums.at[i];
    }
    return out;
}

#define KERNEL_TABLE int8_kernels_portable
#include "model/backend/cpu/int8/product.h"
