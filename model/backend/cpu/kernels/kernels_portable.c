#include "base/simd/portable.h"

/* A vector is four 128-bit registers on most other CPUs, and a tile keeps 16 of them busy. */
enum {
    TILE_ROWS = 4,
    PANEL_VECTORS = 1,
    FUSED_ROWS = 0,
    HAS_QUICK_LOOK_UP = 0,
    QUERY_ROWS = 4,
    QUERY_VECTORS = 1,
};

#define KERNEL_TABLE cpu_kernels_portable
#include "model/backend/cpu/kernels/table.h"
