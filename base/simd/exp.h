/* The exponential, written once over the vector operations. Include portable.h or one of its
 * equivalents first. */
#pragma once

/* e^x within 2 units in the last place. Gives 0 below -87, so never a subnormal, and treats
 * anything above 88 as 88. NaN stays NaN. The reduction and coefficients are those of Cephes. */
static inline f32x16 simd_exp(f32x16 x)
{
    const f32x16 lowest = simd_splat(-87.0F);
    f32x16 clamped = simd_min(simd_splat(88.0F), simd_max(lowest, x));

    /* Adding 1.5 × 2^23 rounds x / ln 2 to an integer n, and leaves n + 127 in the low bits. */
    const f32x16 shifter = simd_splat(12582912.0F + 127.0F);
    f32x16 shifted = simd_fma(clamped, simd_splat(1.44269504088896341F), shifter);
    f32x16 n = simd_sub(shifted, shifter);

    /* r = x - n ln 2, with ln 2 in two parts so that the first product is exact. */
    f32x16 r = simd_fma(n, simd_splat(-0.693359375F), clamped);
    r = simd_fma(n, simd_splat(2.12194440e-4F), r);

    f32x16 series = simd_splat(1.9875691500e-4F);
    series = simd_fma(series, r, simd_splat(1.3981999507e-3F));
    series = simd_fma(series, r, simd_splat(8.3334519073e-3F));
    series = simd_fma(series, r, simd_splat(4.1665795894e-2F));
    series = simd_fma(series, r, simd_splat(1.6666665459e-1F));
    series = simd_fma(series, r, simd_splat(5.0000001201e-1F));
    series = simd_fma(series, r, simd_splat(1.0F));
    series = simd_fma(series, r, simd_splat(1.0F));

    f32x16 power = simd_mul(series, simd_exponent_from_low_bits(shifted));
    return simd_select_less(x, lowest, simd_splat(0.0F), power);
}
