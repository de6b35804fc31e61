/* The causal convolution of a band of channels. Its state is [taps - 1][channels of the band],
 * oldest first. The including file chooses the vector operations. */
#pragma once

#include "model/backend/cpu/kernels/epilogue.h"

/* One row of a band. All pointers are at its first channel. */
struct convolved_row {
    const float *in;
    float *out;
    const float *from;
    float *to;
    const float *weights;
    const float *bias;
    size_t width;
};

static inline __attribute__((always_inline)) void
convolve_vector(const struct convolution *convolution, const struct convolved_row *row, size_t at,
                size_t count)
{
    size_t channels = convolution->channels;
    size_t last = convolution->taps - 1;

    f32x16 x = simd_load_first(row->in + at, count, 0.0F);
    if (convolution->has_gates) {
        x = simd_mul(x, simd_load_first(row->in + 2 * channels + at, count, 0.0F));
    }

    /* Each earlier value is added in, and moves one place towards the oldest. */
    f32x16 y = row->bias != NULL ? simd_load_first(row->bias + at, count, 0.0F) : simd_splat(0.0F);
    f32x16 value = simd_load_first(row->from + at, count, 0.0F);
    for (size_t tap = 0; tap < last; tap++) {
        y = simd_fma(simd_load_first(row->weights + tap * channels + at, count, 0.0F), value, y);
        value = tap + 1 < last
                    ? simd_load_first(row->from + (tap + 1) * row->width + at, count, 0.0F)
                    : x;
        simd_store_first(row->to + tap * row->width + at, count, value);
    }
    y = simd_fma(simd_load_first(row->weights + last * channels + at, count, 0.0F), x, y);

    if (convolution->has_gates) {
        y = simd_mul(y, simd_load_first(row->in + channels + at, count, 0.0F));
    } else {
        y = silu(y);
    }
    simd_store_first(row->out + at, count, y);
}

static void convolve(const struct convolution *convolution, const struct recurrence *rows,
                     size_t first, size_t width)
{
    /* A copy, so that the compiler knows that no store changes it. */
    const struct convolution own = *convolution;

    for (size_t index = 0; index < rows->rows; index++) {
        struct convolved_row row = {
            .in = rows->in + index * rows->in_stride + first,
            .out = rows->out + index * rows->out_stride + first,
            .from = index == 0 ? rows->from : rows->to,
            .to = rows->to,
            .weights = own.weights + first,
            .bias = own.bias != NULL ? own.bias + first : NULL,
            .width = width,
        };

        size_t at = 0;
        for (; at + SIMD_WIDTH <= width; at += SIMD_WIDTH) {
            convolve_vector(&own, &row, at, SIMD_WIDTH);
        }
        if (at < width) {
            convolve_vector(&own, &row, at, width - at);
        }
    }
}
