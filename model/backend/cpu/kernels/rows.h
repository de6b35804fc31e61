/* Norms, scalings, rotations and gates of one row. The including file chooses the vector
 * operations. */
#pragma once

#include <math.h>

#include "base/bounds.h"
#include "model/backend/cpu/kernels/epilogue.h"
#include "model/backend/cpu/kernels/kernels.h"

static float mean_of(const float *in, size_t width)
{
    f32x16 sum = simd_splat(0.0F);
    for (size_t i = 0; i < width; i += SIMD_WIDTH) {
        sum = simd_add(sum, simd_load_first(in + i, size_min(SIMD_WIDTH, width - i), 0.0F));
    }
    return simd_sum(sum) / (float)width;
}

static float mean_square_about(float centre, const float *in, size_t width)
{
    f32x16 sum = simd_splat(0.0F);
    for (size_t i = 0; i < width; i += SIMD_WIDTH) {
        f32x16 x = simd_load_first(in + i, size_min(SIMD_WIDTH, width - i), centre);
        f32x16 distance = simd_sub(x, simd_splat(centre));
        sum = simd_fma(distance, distance, sum);
    }
    return simd_sum(sum) / (float)width;
}

static void normalise(const struct norm *norm, enum epilogue epilogue, const float *in, float *out,
                      size_t width)
{
    float mean = norm->bias != NULL ? mean_of(in, width) : 0.0F;
    float scale = 1.0F / sqrtf(mean_square_about(mean, in, width) + norm->epsilon);

    for (size_t i = 0; i < width; i += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, width - i);
        f32x16 centred = simd_sub(simd_load_first(in + i, count, 0.0F), simd_splat(mean));
        f32x16 gain = simd_load_first(norm->gain + i, count, 0.0F);
        f32x16 bias =
            norm->bias != NULL ? simd_load_first(norm->bias + i, count, 0.0F) : simd_splat(0.0F);

        f32x16 y = simd_fma(simd_mul(centred, simd_splat(scale)), gain, bias);
        if (epilogue == EPILOGUE_ADD) {
            y = simd_add(y, simd_load_first(out + i, count, 0.0F));
        }
        simd_store_first(out + i, count, y);
    }
}

/* cap × tanh(x / cap), where tanh u = (e^2u - 1) / (e^2u + 1). */
static inline f32x16 soft_cap(f32x16 x, float cap)
{
    f32x16 power = simd_exp(simd_mul(x, simd_splat(2 / cap)));
    f32x16 one = simd_splat(1.0F);
    return simd_mul(simd_splat(cap), simd_div(simd_sub(power, one), simd_add(power, one)));
}

static void rescale(const struct scaling *scaling, enum epilogue epilogue, const float *in,
                    float *out, size_t width)
{
    for (size_t i = 0; i < width; i += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, width - i);
        f32x16 y = simd_mul(simd_load_first(in + i, count, 0.0F), simd_splat(scaling->factor));
        if (scaling->cap > 0) {
            y = soft_cap(y, scaling->cap);
        }
        simd_store_first(out + i, count, apply_epilogue(epilogue, y, out + i, count));
    }
}

static void rotate(const float *rotation, float *head, size_t rotated_size)
{
    size_t half = rotated_size / 2;
    for (size_t i = 0; i < half; i += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, half - i);
        f32x16 cosine = simd_load_first(rotation + i, count, 0.0F);
        f32x16 sine = simd_load_first(rotation + half + i, count, 0.0F);
        f32x16 x = simd_load_first(head + i, count, 0.0F);
        f32x16 y = simd_load_first(head + half + i, count, 0.0F);

        simd_store_first(head + i, count, simd_sub(simd_mul(x, cosine), simd_mul(y, sine)));
        simd_store_first(head + half + i, count, simd_add(simd_mul(y, cosine), simd_mul(x, sine)));
    }
}

static void gate(const float *gates, float *values, size_t size)
{
    for (size_t i = 0; i < size; i += SIMD_WIDTH) {
        size_t count = size_min(SIMD_WIDTH, size - i);
        f32x16 negated = simd_sub(simd_splat(0.0F), simd_load_first(gates + i, count, 0.0F));
        f32x16 divisor = simd_add(simd_splat(1.0F), simd_exp(negated));
        simd_store_first(values + i, count,
                         simd_div(simd_load_first(values + i, count, 0.0F), divisor));
    }
}
