#include "base/simd/avx512.h"

/* Of 32 registers, each tile keeps 24 sums. */
enum {
    TILE_ROWS = 8,
    PANEL_VECTORS = 3,
    FUSED_ROWS = 4,
    HAS_QUICK_LOOK_UP = 1,
    QUERY_ROWS = 6,
    QUERY_VECTORS = 4,
};

#define KERNEL_TABLE cpu_kernels_avx512
#include "model/backend/cpu/kernels/table.h"
