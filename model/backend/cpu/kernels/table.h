/* The kernels of one instruction set, as a table that the including file names KERNEL_TABLE. */
#pragma once

#include "model/backend/cpu/kernels/attention.h"
#include "model/backend/cpu/kernels/coded_product.h"
#include "model/backend/cpu/kernels/convolution.h"
#include "model/backend/cpu/kernels/delta_rule.h"
#include "model/backend/cpu/kernels/expert_rows.h"
#include "model/backend/cpu/kernels/product.h"
#include "model/backend/cpu/kernels/rows.h"
#include "model/backend/cpu/kernels/strips.h"

const struct cpu_kernels KERNEL_TABLE = {
    .panel_columns = PANEL_COLUMNS,
    .multiply = multiply,
    .multiply_codes = multiply_codes,
    .expand_codes = expand_codes,
    .multiply_strips = multiply_strips,
    .end_product = end_product,
    .widen = widen,
    .normalise = normalise,
    .rescale = rescale,
    .rotate = rotate,
    .clamped_swiglu = clamped_swiglu,
    .add_weighted = add_weighted,
    .gate = gate,
    .convolve = convolve,
    .delta_rule = delta_rule,
    .attention =
        {
            .head_bytes = float_cache_head_bytes,
            .scratch_bytes = scratch_bytes,
            .tile_queries = FLOAT_TILE_QUERIES,
            .keeps_scores = true,
            .store = store_entry,
            .attend = attend,
        },
};
