#include "model/backend/cpu/native.h"

#include "model/backend/cpu/cpu.h"

static struct backend *open_native(const struct backend_options *options, struct error *error)
{
    (void)error;
    const struct cpu_kernels *kernels = cpu_kernels_for(options->isa);
    return cpu_open(options, cpu_matrix_float_multiplier(kernels), &kernels->attention);
}

const struct backend_kind backend_native = {
    .name = "native",
    .precision = "f32",
    .features = ALL_FEATURES,
    .output_multiple = 48,
    .block_bytes = cpu_cache_block_bytes,
    .thread_bytes = cpu_cache_thread_bytes,
    .open = open_native,
};
