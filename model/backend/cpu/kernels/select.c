#include "model/backend/cpu/kernels/kernels.h"

static const struct cpu_kernels *const tables[ISA_COUNT] = {
    [ISA_PORTABLE] = &cpu_kernels_portable,
#ifdef __x86_64__
    [ISA_AVX2] = &cpu_kernels_avx2,         [ISA_AVX512] = &cpu_kernels_avx512,
    [ISA_AMX] = &cpu_kernels_avx512,
#endif
#ifdef __aarch64__
    [ISA_NEON] = &cpu_kernels_neon,
#endif
};

const struct cpu_kernels *cpu_kernels_for(enum isa isa)
{
    return tables[isa];
}
