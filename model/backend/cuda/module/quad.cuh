/* Four neighbouring numbers of a row, which a thread moves in one access. */
#pragma once

#include "model/backend/cuda/module/grid.cuh"

constexpr unsigned QUAD = 4;

struct Quad {
    float at[QUAD];
};

__device__ inline Quad load_quad(const float *place)
{
    float4 loaded = *reinterpret_cast<const float4 *>(place);
    return {{loaded.x, loaded.y, loaded.z, loaded.w}};
}

/* Where a number lies in these rows, or in any with the same stride. */
__device__ inline size_t index_in(const cuda_rows &rows, size_t row, unsigned column)
{
    return row * rows.stride + column;
}

/* Padding is made zero: a product multiplies it by zero, which would keep a NaN alive. */
__device__ inline void store_quad(const cuda_rows &rows, size_t row, unsigned column, Quad quad)
{
#pragma unroll
    for (unsigned i = 0; i < QUAD; i++) {
        quad.at[i] = column + i < rows.width ? quad.at[i] : 0.0F;
    }

    size_t index = index_in(rows, row, column);
    *reinterpret_cast<float4 *>(rows.data + index) =
        make_float4(quad.at[0], quad.at[1], quad.at[2], quad.at[3]);
    if (rows.narrow != nullptr) {
        *reinterpret_cast<uint2 *>(rows.narrow + index) =
            make_uint2(narrow_pair(quad.at[0], quad.at[1]), narrow_pair(quad.at[2], quad.at[3]));
    }
}
