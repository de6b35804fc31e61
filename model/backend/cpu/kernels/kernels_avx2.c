#include "base/simd/avx2.h"

/* A vector is two of the 16 registers: a product's tile keeps 12 busy, an attention tile 8. */
enum {
    TILE_ROWS = 6,
    PANEL_VECTORS = 1,
    QUERY_VECTORS = 1,
};

#include "model/backend/cpu/kernels/attention.h"
#include "model/backend/cpu/kernels/product.h"
#include "model/backend/cpu/kernels/rows.h"

const struct cpu_kernels cpu_kernels_avx2 = {
    .panel_columns = PANEL_COLUMNS,
    .multiply = multiply,
    .end_product = end_product,
    .widen = widen,
    .normalise = normalise,
    .rotate = rotate,
    .attend = attend,
};
