/* The AVX-VNNI kernel, for processors that have VNNI only as part of AVX-512. It is the same source
 * and the same 256-bit instruction, in its other encoding. Only on x86-64. */
#pragma once

#include "model/backend/cpu/int8/kernels.h"

extern const struct int8_kernels int8_kernels_avx2vnni_reencoded;
