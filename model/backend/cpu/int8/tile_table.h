/* The int8 kernels of a CPU with AMX: eight tiles of 16 rows by 64 bytes, and an instruction that
 * multiplies two of them into a third. The including file defines what vector_dots.h needs, names
 * the table KERNEL_TABLE, and provides the tile operations. A tile's number must be a literal.
 *
 * Tiles 0 to 3 hold two by two blocks of sums, 4 and 5 rows, and 6 and 7 columns. */
#pragma once

#include "model/backend/cpu/int8/vector_dots.h"

enum {
    PANEL_STRIPS = 2,
    DOTS_ROWS = 2 * INT8_ROW_GROUP,
    UNIT_ROWS = DOTS_ROWS,
    BATCH_QUERIES = INT8_ROW_GROUP,
    /* Tiles take as long for one row as for 16, so vectors are faster for fewer than this. */
    FEWEST_TILE_ROWS = 5,
};

static inline void prepare_dots(size_t row_count)
{
    if (row_count >= FEWEST_TILE_ROWS) {
        tiles_configure();
    }
}

static inline __attribute__((always_inline)) void start_tiles(const int32_t *starts,
                                                              const bool is_wide)
{
    if (starts == NULL) {
        TILE_ZERO(0);
        TILE_ZERO(1);
        TILE_ZERO(2);
        TILE_ZERO(3);
        return;
    }

    /* A stride of 0 gives every row the same starts. */
    TILE_LOAD(0, starts, 0);
    TILE_LOAD(2, starts, 0);
    if (is_wide) {
        TILE_LOAD(1, starts + INT8_STRIP_COLUMNS, 0);
        TILE_LOAD(3, starts + INT8_STRIP_COLUMNS, 0);
    }
}

/* One or two groups of rows by one or two strips. Inlined with constant `is_tall` and `is_wide`. */
static inline __attribute__((always_inline)) void
multiply_tiles(const struct dots *dots, size_t first_row, size_t first_strip, const bool is_tall,
               const bool is_wide)
{
    size_t first_column = first_strip * INT8_STRIP_COLUMNS;
    start_tiles(dots->starts != NULL ? dots->starts + first_column : NULL, is_wide);

    const uint8_t *in = dots->rows + first_row * INT8_BLOCK;
    const int8_t *columns = dots->columns + first_strip * INT8_STRIP_BYTES;

    for (size_t block = 0; block < dots->block_count; block++) {
        if (dots->prefetcher != NULL) {
            prefetcher_step(dots->prefetcher);
        }

        TILE_LOAD_ONCE(4, in, INT8_BLOCK);
        TILE_LOAD(6, columns, INT8_BLOCK);
        TILE_DOTS(0, 4, 6);
        if (is_wide) {
            TILE_LOAD(7, columns + INT8_STRIP_BYTES, INT8_BLOCK);
            TILE_DOTS(1, 4, 7);
        }
        if (is_tall) {
            TILE_LOAD_ONCE(5, in + (size_t)INT8_ROW_GROUP * INT8_BLOCK, INT8_BLOCK);
            TILE_DOTS(2, 5, 6);
        }
        if (is_tall && is_wide) {
            TILE_DOTS(3, 5, 7);
        }
        in += dots->block_stride;
        columns += dots->strip_count * INT8_STRIP_BYTES;
    }

    size_t stride = dots->strip_count * INT8_STRIP_COLUMNS;
    int32_t *upper = dots->sums + first_row * stride + first_column;
    TILE_STORE(0, upper, stride * sizeof *upper);
    if (is_wide) {
        TILE_STORE(1, upper + INT8_STRIP_COLUMNS, stride * sizeof *upper);
    }
    if (is_tall) {
        TILE_STORE(2, upper + INT8_ROW_GROUP * stride, stride * sizeof *upper);
    }
    if (is_tall && is_wide) {
        TILE_STORE(3, upper + INT8_ROW_GROUP * stride + INT8_STRIP_COLUMNS, stride * sizeof *upper);
    }
}

static inline __attribute__((always_inline)) void multiply_dots(const struct dots *dots)
{
    if (dots->row_count < FEWEST_TILE_ROWS) {
        vector_dots(dots);
        return;
    }

    for (size_t row = 0; row < dots->row_count; row += DOTS_ROWS) {
        bool is_tall = dots->row_count - row > INT8_ROW_GROUP;

        for (size_t strip = 0; strip < dots->strip_count; strip += 2) {
            bool is_wide = dots->strip_count - strip > 1;
            if (is_tall && is_wide) {
                multiply_tiles(dots, row, strip, true, true);
            } else if (is_wide) {
                multiply_tiles(dots, row, strip, false, true);
            } else {
                multiply_tiles(dots, row, strip, is_tall, false);
            }
        }
    }
}

#include "model/backend/cpu/int8/table.h"
