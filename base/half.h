/* The 16-bit float formats in which weights are stored. Widening them is exact. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline float half_float_from_bits(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The upper half of a float. */
static inline float half_widen_bf16(uint16_t bits)
{
    return half_float_from_bits((uint32_t)bits << 16);
}

/* 1 bit of sign, 5 of exponent with a bias of 15, and 10 of fraction. */
static inline float half_widen_f16(uint16_t bits)
{
    uint32_t exponent = (bits >> 10) & 0x1FU;
    uint32_t fraction = bits & 0x3FFU;

    float magnitude = (float)fraction * 0x1p-24F;
    if (exponent > 0) {
        uint32_t wide_exponent = exponent == 0x1F ? 0xFF : exponent - 15 + 127;
        magnitude = half_float_from_bits(wide_exponent << 23 | fraction << 13);
    }
    return bits >> 15 ? -magnitude : magnitude;
}
