/* Dot products of bytes in plain C. This file defines what each operation means. */
#pragma once

#include "base/simd/portable.h"

enum {
    TILE_ROWS = 2,
    TILE_STRIPS = 1,
};

/* The sums of a strip's columns, modulo 2^32. */
typedef struct {
    uint32_t at[SIMD_WIDTH];
} i32x16;

/* One block of a row, and one step of a strip, in the form that dot_add wants. */
typedef const uint8_t *dot_row;
typedef struct {
    int16_t at[4][SIMD_WIDTH];
} dot_columns;

static inline i32x16 dot_load_sums(const int32_t *from)
{
    i32x16 sums;
    memcpy(sums.at, from, sizeof sums.at);
    return sums;
}

static inline void dot_store_sums(int32_t *to, i32x16 sums)
{
    memcpy(to, sums.at, sizeof sums.at);
}

static inline void dot_load_row(dot_row *row, const uint8_t *bytes)
{
    *row = bytes;
}

/* From [16 columns][4]. */
static inline dot_columns dot_load_columns(const int8_t *bytes)
{
    dot_columns columns;
    for (int i = 0; i < SIMD_WIDTH; i++) {
        for (int step = 0; step < 4; step++) {
            columns.at[step][i] = (int16_t)bytes[4 * i + step];
        }
    }
    return columns;
}

/* Adds to each column's sum its four numbers times the row's four from k on. */
static inline i32x16 dot_add(i32x16 sums, dot_columns columns, const dot_row *row, size_t k)
{
    for (size_t step = 0; step < 4; step++) {
        for (int i = 0; i < SIMD_WIDTH; i++) {
            sums.at[i] += (uint32_t)(int16_t)(columns.at[step][i] * (*row)[k + step]);
        }
    }
    return sums;
}
