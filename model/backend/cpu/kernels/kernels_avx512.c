#include "base/simd/avx512.h"

/* Of 32 registers, a product's tile keeps 24 sums and an attention tile 16. */
enum {
    TILE_ROWS = 8,
    PANEL_VECTORS = 3,
    QUERY_VECTORS = 4,
};

#include "model/backend/cpu/kernels/attention.h"
#include "model/backend/cpu/kernels/product.h"
#include "model/backend/cpu/kernels/rows.h"

const struct cpu_kernels cpu_kernels_avx512 = {
    .panel_columns = PANEL_COLUMNS,
    .multiply = multiply,
    .end_product = end_product,
    .widen = widen,
    .normalise = normalise,
    .rotate = rotate,
    .attend = attend,
};
