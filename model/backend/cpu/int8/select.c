#include "model/backend/cpu/int8/kernels.h"

static const struct int8_kernels *const tables[ISA_COUNT][2] = {
    [ISA_PORTABLE] = {&int8_kernels_portable, &int8_kernels_portable},
#ifdef __x86_64__
    [ISA_AVX2] = {&int8_kernels_avx2, &int8_kernels_avx2vnni},
    [ISA_AVX512] = {&int8_kernels_avx512, &int8_kernels_avx512vnni},
    [ISA_AMX] = {&int8_kernels_amx, &int8_kernels_amx},
#endif
#ifdef __aarch64__
    [ISA_NEON] = {&int8_kernels_neon, &int8_kernels_neondot},
#endif
};

const struct int8_kernels *int8_kernels_for(enum isa isa, bool with_vnni)
{
    return tables[isa][with_vnni];
}
