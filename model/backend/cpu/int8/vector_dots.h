/* `struct dots` in vector registers. The including file chooses the register tile, TILE_ROWS rows,
 * at most 8, by TILE_STRIPS strips, at most 4, and defines the operations of dot_portable.h.
 * If those leave a term out of the sums, it names as DOT_CORRECTION a function that adds it. */
#pragma once

#include "base/bounds.h"
#include "model/backend/cpu/int8/kernels.h"

/* Inlined with constant `rows` and `strips`, so that the loops unroll and the sums get registers.
 */
static inline __attribute__((always_inline)) void
multiply_registers(const struct dots *dots, size_t first_row, size_t first_strip, const size_t rows,
                   const size_t strips)
{
    size_t first_column = first_strip * INT8_STRIP_COLUMNS;
    i32x16 sums[TILE_ROWS][TILE_STRIPS];

#pragma GCC unroll 4
    for (size_t s = 0; s < strips; s++) {
        static const int32_t zeros[INT8_STRIP_COLUMNS];
        size_t column = first_column + s * INT8_STRIP_COLUMNS;
        i32x16 start = dot_load_sums(dots->starts != NULL ? dots->starts + column : zeros);
#pragma GCC unroll 8
        for (size_t row = 0; row < rows; row++) {
            sums[row][s] = start;
        }
    }

    const uint8_t *in = dots->rows + first_row * INT8_BLOCK;
    const int8_t *columns = dots->columns + first_strip * INT8_STRIP_BYTES;

    for (size_t block = 0; block < dots->block_count; block++) {
        if (dots->prefetcher != NULL) {
            prefetcher_step(dots->prefetcher);
        }

        dot_row operands[TILE_ROWS];
#pragma GCC unroll 8
        for (size_t row = 0; row < rows; row++) {
            dot_load_row(&operands[row], in + row * INT8_BLOCK);
        }

        for (size_t k = 0; k < INT8_BLOCK; k += INT8_STEP) {
            dot_columns step[TILE_STRIPS];
#pragma GCC unroll 4
            for (size_t s = 0; s < strips; s++) {
                step[s] = dot_load_columns(columns + s * INT8_STRIP_BYTES + k * INT8_STRIP_COLUMNS);
            }

#pragma GCC unroll 8
            for (size_t row = 0; row < rows; row++) {
#pragma GCC unroll 4
                for (size_t s = 0; s < strips; s++) {
                    sums[row][s] = dot_add(sums[row][s], step[s], &operands[row], k);
                }
            }
        }
        in += dots->block_stride;
        columns += dots->strip_count * INT8_STRIP_BYTES;
    }

    size_t stride = dots->strip_count * INT8_STRIP_COLUMNS;
    int32_t *out = dots->sums + first_row * stride + first_column;

#pragma GCC unroll 8
    for (size_t row = 0; row < rows; row++) {
#pragma GCC unroll 4
        for (size_t s = 0; s < strips; s++) {
            dot_store_sums(out + row * stride + s * INT8_STRIP_COLUMNS, sums[row][s]);
        }
    }
}

/* Returns how many strips it took: a whole tile's, or else two or one. */
static __attribute__((noinline)) size_t multiply_tile(const struct dots *dots, size_t first_row,
                                                      size_t first_strip, size_t rows)
{
    const size_t pair = TILE_STRIPS < 2 ? 1 : 2;
    size_t left = dots->strip_count - first_strip;
    size_t strips = left >= TILE_STRIPS ? TILE_STRIPS : size_min(left, pair);

#pragma GCC unroll 8
    for (size_t constant = 1; constant <= TILE_ROWS; constant++) {
        if (rows == constant && strips == TILE_STRIPS) {
            multiply_registers(dots, first_row, first_strip, constant, TILE_STRIPS);
        } else if (rows == constant && strips == pair) {
            multiply_registers(dots, first_row, first_strip, constant, pair);
        } else if (rows == constant) {
            multiply_registers(dots, first_row, first_strip, constant, 1);
        }
    }
    return strips;
}

static inline void vector_dots(const struct dots *dots)
{
    size_t tile_count = size_divide_up(dots->row_count, TILE_ROWS);
    size_t first_row = 0;

    for (size_t left = tile_count; left > 0; left--) {
        /* Tiles of nearly equal height: a last one of a single row would wait on its own sums. */
        size_t rows = dots->row_count - first_row;
        rows = rows <= TILE_ROWS ? rows : size_divide_up(rows, left);
        for (size_t strip = 0; strip < dots->strip_count;) {
            strip += multiply_tile(dots, first_row, strip, rows);
        }
        first_row += rows;
    }

#ifdef DOT_CORRECTION
    DOT_CORRECTION(dots);
#endif
}
