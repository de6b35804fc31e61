/* Dot products of bytes on AVX-512 with VNNI, which CPUs with AMX use too. */
#pragma once

#include "model/backend/cpu/int8/dot_avx512.h"

enum {
    TILE_ROWS = 6,
    TILE_STRIPS = 4,
};

typedef const uint8_t *dot_row;
typedef __m512i dot_columns;

static inline void dot_load_row(dot_row *row, const uint8_t *bytes)
{
    *row = bytes;
}

static inline dot_columns dot_load_columns(const int8_t *bytes)
{
    return _mm512_loadu_si512(bytes);
}

static inline i32x16 dot_add(i32x16 sums, dot_columns columns, const dot_row *row, size_t k)
{
    return (i32x16)_mm512_dpbusd_epi32((__m512i)sums, dot_broadcast(*row + k), columns);
}
