#include "base/simd/neon.h"

/* A vector is four of the 32 registers, and each tile keeps 24 of them for sums. */
enum {
    TILE_ROWS = 6,
    PANEL_VECTORS = 1,
    FUSED_ROWS = 2,
    HAS_QUICK_LOOK_UP = 0,
    QUERY_ROWS = 6,
    QUERY_VECTORS = 1,
};

#define KERNEL_TABLE cpu_kernels_neon
#include "model/backend/cpu/kernels/table.h"
