/* What follows a product's sums: the bias, and an activation or a residual. The including file
 * chooses the vector operations. */
#pragma once

#include "base/bounds.h"
#include "base/simd/exp.h"
#include "model/backend/cpu/kernels/kernels.h"

/* x · sigmoid(2u) equals the usual x / 2 · (1 + tanh u), with u = √(2/π) (x + 0.044715 x³). */
static inline f32x16 gelu(f32x16 x)
{
    const float linear = -1.5957691216057308F;
    f32x16 factor = simd_fma(simd_mul(x, x), simd_splat(linear * 0.044715F), simd_splat(linear));
    return simd_div(x, simd_add(simd_splat(1.0F), simd_exp(simd_mul(x, factor))));
}

/* x Φ(x) = max(x, 0) - |x| Φ(-|x|). The tail is within 7.5e-8, by formula 26.2.17 of Abramowitz and
 * Stegun. */
static inline f32x16 exact_gelu(f32x16 x)
{
    const f32x16 zero = simd_splat(0.0F);
    const f32x16 one = simd_splat(1.0F);
    f32x16 size = simd_select_less(x, zero, simd_sub(zero, x), x);
    f32x16 t = simd_div(one, simd_fma(size, simd_splat(0.2316419F), one));

    f32x16 series = simd_splat(1.330274429F);
    series = simd_fma(series, t, simd_splat(-1.821255978F));
    series = simd_fma(series, t, simd_splat(1.781477937F));
    series = simd_fma(series, t, simd_splat(-0.356563782F));
    series = simd_fma(series, t, simd_splat(0.319381530F));

    f32x16 bell = simd_exp(simd_mul(simd_mul(x, x), simd_splat(-0.5F)));
    f32x16 tail = simd_mul(simd_mul(series, t), simd_mul(bell, simd_splat(0.3989422804F)));
    return simd_sub(simd_select_less(x, zero, zero, x), simd_mul(size, tail));
}

static inline f32x16 silu(f32x16 x)
{
    return simd_div(x, simd_add(simd_splat(1.0F), simd_exp(simd_sub(simd_splat(0.0F), x))));
}

static inline f32x16 apply_epilogue(enum epilogue epilogue, f32x16 y, const float *out,
                                    size_t count)
{
    switch (epilogue) {
    case EPILOGUE_ADD:
        return simd_add(y, simd_load_first(out, count, 0.0F));
    case EPILOGUE_MULTIPLY:
        return simd_mul(y, simd_load_first(out, count, 0.0F));
    case EPILOGUE_GELU:
        return gelu(y);
    case EPILOGUE_SILU:
        return silu(y);
    case EPILOGUE_EXACT_GELU:
        return exact_gelu(y);
    default:
        return y;
    }
}

static void prefetch_output(const struct product *product, size_t first_row, size_t rows)
{
    for (size_t row = first_row; row < first_row + rows; row++) {
        for (size_t column = 0; column < product->columns; column += SIMD_WIDTH) {
            __builtin_prefetch(product->out + row * product->out_stride + column, 1, 2);
        }
    }
}
