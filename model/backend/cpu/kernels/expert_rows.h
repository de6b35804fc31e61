/* What experts do to rows between and after their products. The including file chooses the vector
 * operations. */
#pragma once

#include "base/bounds.h"
#include "base/simd/exp.h"
#include "model/backend/cpu/kernels/kernels.h"

/* The operands are so ordered that NaN stays NaN. */
static void clamped_swiglu(struct clamped_swiglu clamp, float *gates, const float *ups,
                           size_t count)
{
    const f32x16 one = simd_splat(1.0F);
    const f32x16 limit = simd_splat(clamp.limit);

    for (size_t i = 0; i < count; i += SIMD_WIDTH) {
        size_t some = size_min(SIMD_WIDTH, count - i);
        f32x16 gate = simd_min(limit, simd_load_first(gates + i, some, 0.0F));
        f32x16 up = simd_min(limit, simd_load_first(ups + i, some, 0.0F));
        up = simd_max(simd_splat(-clamp.limit), up);

        f32x16 divisor = simd_add(one, simd_exp(simd_mul(gate, simd_splat(-clamp.slope))));
        simd_store_first(gates + i, some, simd_mul(simd_div(gate, divisor), simd_add(up, one)));
    }
}

static void add_weighted(const struct weighted_rows *rows)
{
    const size_t columns = rows->columns;
    for (size_t row = 0; row < rows->rows; row++) {
        const float *in = rows->in + row * rows->in_stride;
        float *out = rows->out + rows->places[row] * rows->out_stride;
        f32x16 weight = simd_splat(rows->weights[row]);

        for (size_t i = 0; i < columns; i += SIMD_WIDTH) {
            size_t count = size_min(SIMD_WIDTH, columns - i);
            f32x16 sum = simd_fma(weight, simd_load(in + i), simd_load_first(out + i, count, 0.0F));
            simd_store_first(out + i, count, sum);
        }
    }
}
