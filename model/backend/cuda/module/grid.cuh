/* What all kernels share: launching, shared memory, reductions and the two number formats. */
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <math.h>

extern "C" {
#include "model/backend/cuda/module/kernels.h"
#include "model/backend/cuda/module/queue.h"
}

constexpr unsigned WARP_LANES = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

/* A kernel takes one structure. An empty grid, which CUDA would refuse, is nothing to do. */
template <typename Work>
void launch(cuda_queue *queue, void (*kernel)(Work), const Work &work, dim3 grid, unsigned threads,
            size_t shared_bytes = 0)
{
    if (grid.x == 0 || !queue_enter(queue)) {
        return;
    }

    cudaLaunchConfig_t config = {};
    config.gridDim = grid;
    config.blockDim = dim3(threads);
    config.dynamicSmemBytes = shared_bytes;
    config.stream = queue->stream;
    queue_accept(queue, cudaLaunchKernelEx(&config, kernel, work), "launching a kernel");
}

inline unsigned divide_up(size_t size, size_t piece)
{
    return (unsigned)((size + piece - 1) / piece);
}

extern __shared__ float4 shared_memory[];

/* The launch must have asked for its size. */
template <typename Shared> __device__ Shared &shared_as()
{
    return *reinterpret_cast<Shared *>(shared_memory);
}

__device__ inline unsigned own_lane()
{
    return threadIdx.x % WARP_LANES;
}

__device__ inline unsigned own_warp()
{
    return threadIdx.x / WARP_LANES;
}

struct Sum {
    __device__ static float of(float a, float b)
    {
        return a + b;
    }
};

struct Highest {
    __device__ static float of(float a, float b)
    {
        return fmaxf(a, b);
    }
};

/* Over each group of that many neighbouring lanes, all of which get the same bits. */
template <typename Fold, unsigned LANES = WARP_LANES> __device__ float fold_lanes(float value)
{
#pragma unroll
    for (unsigned distance = LANES / 2; distance > 0; distance /= 2) {
        value = Fold::of(value, __shfl_xor_sync(ALL_LANES, value, distance));
    }
    return value;
}

/* Over a whole thread block. `of_warps` is shared memory that serves this one call. */
template <typename Fold, unsigned WARPS>
__device__ float fold_threads(float value, float (&of_warps)[WARPS])
{
    value = fold_lanes<Fold>(value);
    if (own_lane() == 0) {
        of_warps[own_warp()] = value;
    }
    __syncthreads();

    value = of_warps[0];
    for (unsigned warp = 1; warp < WARPS; warp++) {
        value = Fold::of(value, of_warps[warp]);
    }
    return value;
}

/* A uint16_t holds a bf16. */
__device__ inline uint16_t narrow(float value)
{
    return __bfloat16_as_ushort(__float2bfloat16_rn(value));
}

__device__ inline uint32_t narrow_pair(float low, float high)
{
    return narrow(low) | (uint32_t)narrow(high) << 16;
}

__device__ inline float widen(uint16_t bits)
{
    return __uint_as_float((uint32_t)bits << 16);
}

__device__ inline float widen(float value)
{
    return value;
}

__device__ inline void put(uint16_t *place, float value)
{
    *place = narrow(value);
}

__device__ inline void put(float *place, float value)
{
    *place = value;
}
