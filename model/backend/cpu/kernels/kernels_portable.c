#include "base/simd/portable.h"

/* A vector is four 128-bit registers on most other CPUs, and a tile keeps 16 of them busy. */
enum {
    TILE_ROWS = 4,
    PANEL_VECTORS = 1,
    QUERY_VECTORS = 1,
};

#include "model/backend/cpu/kernels/attention.h"
#include "model/backend/cpu/kernels/product.h"
#include "model/backend/cpu/kernels/rows.h"

const struct cpu_kernels cpu_kernels_portable = {
    .panel_columns = PANEL_COLUMNS,
    .multiply = multiply,
    .end_product = end_product,
    .widen = widen,
    .normalise = normalise,
    .rotate = rotate,
    .attend = attend,
};
