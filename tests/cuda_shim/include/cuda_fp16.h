#pragma once

#include "base/half.h"

struct __half {
    uint16_t bits;
};

inline __half __ushort_as_half(uint16_t bits)
{
    return {bits};
}

inline float __half2float(__half value)
{
    return half_widen_f16(value.bits);
}
