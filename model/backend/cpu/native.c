#include "model/backend/cpu/native.h"

#include "model/backend/cpu/cpu.h"

static void multiply(const struct cpu_backend *cpu, const struct product *product)
{
    cpu->kernels->multiply(product);
}

static struct backend *open_native(const struct backend_options *options, struct error *error)
{
    (void)error;
    const struct cpu_kernels *kernels = cpu_kernels_for(options->isa);
    struct cpu_multiplier multiplier = {
        .format = &matrix_format_stored,
        .panel_columns = kernels->panel_columns,
        .multiply = multiply,
    };
    return cpu_open(options, multiplier, &kernels->attention);
}

const struct backend_kind backend_native = {
    .name = "native",
    .precision = "f32",
    .block_bytes = cpu_cache_block_bytes,
    .thread_bytes = cpu_cache_thread_bytes,
    .open = open_native,
};
