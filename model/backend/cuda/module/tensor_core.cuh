/* The one instruction of the tensor cores that the kernels use. */
#pragma once

#include <cuda_runtime.h>
#include <stdint.h>

/* sums[16][8] += left[16][16] · right[16][8], by a whole warp, on pairs of bf16 with the first in
 * the low half. With g = lane / 4 and c = lane % 4 × 2, a lane holds
 *
 *     left[g][c, c + 1], left[g + 8][c, c + 1], left[g][c + 8, c + 9], left[g + 8][c + 8, c + 9]
 *     right[c, c + 1][g], right[c + 8, c + 9][g]
 *     sums[g][c], sums[g][c + 1], sums[g + 8][c], sums[g + 8][c + 1]
 *
 * A compiler other than nvcc must be given it by its own cuda_runtime.h. */
#ifdef __CUDACC__
__device__ inline void mma_m16n8k16(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low,
                                    uint32_t right_high)
{
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_low),
                   "r"(right_high));
}
#endif
