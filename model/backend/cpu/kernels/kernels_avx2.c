#include "base/simd/avx2.h"

/* A vector is two of the 16 registers, and each tile keeps 12 busy. */
enum {
    TILE_ROWS = 6,
    PANEL_VECTORS = 1,
    FUSED_ROWS = 2,
    HAS_QUICK_LOOK_UP = 0,
    QUERY_ROWS = 6,
    QUERY_VECTORS = 1,
};

#define KERNEL_TABLE cpu_kernels_avx2
#include "model/backend/cpu/kernels/table.h"
