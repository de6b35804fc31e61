#include <assert.h>

#include "decoding/kernels/kernels.h"

extern const struct score_kernels score_kernels_portable;
extern const struct score_kernels score_kernels_avx2;
extern const struct score_kernels score_kernels_avx512;
extern const struct score_kernels score_kernels_neon;

static const struct score_kernels *const registry[ISA_COUNT] = {
    [ISA_PORTABLE] = &score_kernels_portable,
#ifdef __x86_64__
    [ISA_AVX2] = &score_kernels_avx2,         [ISA_AVX512] = &score_kernels_avx512,
    [ISA_AMX] = &score_kernels_avx512,
#endif
#ifdef __aarch64__
    [ISA_NEON] = &score_kernels_neon,
#endif
};

const struct score_kernels *score_kernels_for(enum isa isa)
{
    assert(registry[isa]);
    return registry[isa];
}
