#include "base/simd/avx512.h"

/* Of 32 registers, a product's tile keeps 24 sums and an attention tile 16. */
enum {
    TILE_ROWS = 8,
    PANEL_VECTORS = 3,
    QUERY_VECTORS = 4,
};

#define KERNEL_TABLE cpu_kernels_avx512
#include "model/backend/cpu/kernels/table.h"
