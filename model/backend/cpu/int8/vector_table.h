/* The int8 kernels of an instruction set without tiles. The including file defines what
 * vector_dots.h needs, and names the table KERNEL_TABLE. */
#pragma once

#include "model/backend/cpu/int8/vector_dots.h"

enum {
    PANEL_STRIPS = TILE_STRIPS,
    DOTS_ROWS = 48,
    UNIT_ROWS = TILE_ROWS,
    BATCH_QUERIES = 24,
};

static inline void prepare_dots(size_t row_count)
{
    (void)row_count;
}

static inline void multiply_dots(const struct dots *dots)
{
    vector_dots(dots);
}

#include "model/backend/cpu/int8/table.h"
