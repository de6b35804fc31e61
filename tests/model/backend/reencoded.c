#include "tests/model/backend/reencoded.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("fma,f16c,avx512vl,avx512vnni"))),              \
                             apply_to = function)
#else
#pragma GCC target("fma,f16c,avx512vl,avx512vnni")
#endif

/* NOLINTBEGIN: it renames an intrinsic, and includes a C file. */
#define _mm256_dpbusd_avx_epi32 _mm256_dpbusd_epi32
#define int8_kernels_avx2vnni int8_kernels_avx2vnni_reencoded
#include "model/backend/cpu/int8/kernels_avx2vnni.c"
/* NOLINTEND */

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
