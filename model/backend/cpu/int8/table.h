/* The int8 kernels of one matrix unit, as a table that the including file names KERNEL_TABLE. That
 * file also defines:
 *   PANEL_STRIPS   the width of a panel of weights
 *   DOTS_ROWS      how many rows meet a panel at once; whole groups, for a unit that has them
 *   UNIT_ROWS      how many of those are multiplied in one pass over the depth
 *   BATCH_QUERIES  like DOTS_ROWS, how many queries meet a chunk at once
 *   prepare_dots   readies the calling thread for products of up to so many rows
 *   multiply_dots  computes a `struct dots` */
#pragma once

#include "model/backend/cpu/int8/attention.h"
#include "model/backend/cpu/int8/product.h"

static void prepare_and_multiply(const struct dots *dots)
{
    prepare_dots(dots->row_count);
    multiply_dots(dots);
}

const struct int8_kernels KERNEL_TABLE = {
    .panel_columns = PANEL_COLUMNS,
    .dots = prepare_and_multiply,
    .quantise = quantise,
    .rotate_back = rotate_back,
    .quantise_row = quantise_row,
    .multiply = multiply,
    .attention =
        {
            .head_bytes = byte_cache_head_bytes,
            .scratch_bytes = scratch_bytes,
            .tile_queries = TILE_MAX_QUERIES,
            .store = store_entry,
            .attend = attend,
        },
};
