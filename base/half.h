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

static inline uint32_t half_bits_from_float(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The upper half of a float. */
static inline float half_widen_bf16(uint16_t bits)
{
    return half_float_from_bits((uint32_t)bits << 16);
}

/* 1 bit of sign, 5 of exponent with a bias of 15, and 10 of fraction. Masks take the place of
 * branches, so that a loop over this becomes vector code. */
static inline float half_widen_f16(uint16_t bits)
{
    uint32_t sign = (bits & 0x8000U) << 16;
    int32_t magnitude = bits & 0x7FFF;
    uint32_t if_subnormal = -(uint32_t)(magnitude < 0x0400);
    uint32_t if_not_finite = -(uint32_t)(magnitude >= 0x7C00);

    uint32_t subnormal = half_bits_from_float((float)magnitude * 0x1p-24F);
    uint32_t normal = ((uint32_t)magnitude << 13) + ((127U - 15U) << 23);
    uint32_t finite = (subnormal & if_subnormal) | (normal & ~if_subnormal);
    return half_float_from_bits(sign | finite | (if_not_finite & 0xFFU << 23));
}

/* The inverses, for a value that the format holds exactly. */
static inline uint16_t half_narrow_bf16(float value)
{
    return (uint16_t)(half_bits_from_float(value) >> 16);
}

static inline uint16_t half_narrow_f16(float value)
{
    /* The product has the exponent's bias of 15, and is subnormal if the result is. */
    uint32_t bits = half_bits_from_float(value * 0x1p-112F);
    return (uint16_t)((bits >> 16 & 0x8000) | (bits >> 13 & 0x7FFF));
}

/* The nearest number of that format, with ties to even. A NaN must have no low bits set. */
static inline float half_round_bf16(float value)
{
    uint32_t bits = half_bits_from_float(value);
    return half_float_from_bits((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000U);
}

static inline float half_round_f16(float value)
{
    uint32_t sign = half_bits_from_float(value) & 0x80000000U;
    float magnitude = half_float_from_bits(half_bits_from_float(value) ^ sign);

    /* In a sum with a power of two that is 2^13 times as large, the surplus bits are rounded off.
     */
    float power = half_float_from_bits(half_bits_from_float(magnitude) & 0x7F800000U);
    power = power > 0x1p-14F ? power : 0x1p-14F;
    power = power < 0x1p16F ? power : 0x1p16F;
    float rounded = magnitude + power * 0x1p13F - power * 0x1p13F;

    /* Scaling up and down again turns what is too large into infinity. */
    return half_float_from_bits(half_bits_from_float(rounded * 0x1p112F * 0x1p-112F) | sign);
}
