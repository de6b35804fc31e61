#include "model/backend/cpu/native.h"

#include "model/backend/cpu/cpu.h"
#include "model/backend/cpu/stored.h"

static struct backend *open_native(const struct backend_options *options, struct error *error)
{
    (void)error;
    const struct cpu_kernels *kernels = cpu_kernels_for(options->isa);
    return cpu_open(options, stored_multiplier(kernels), &kernels->attention);
}

const struct backend_kind backend_native = {
    .name = "native",
    .precision = "f32",
    .features = ALL_FEATURES,
    .column_bytes = stored_column_bytes,
    .output_multiple = MAX_TILE_COLUMNS,
    .block_bytes = cpu_cache_block_bytes,
    .thread_bytes = cpu_cache_thread_bytes,
    .open = open_native,
};
