/* CUDA's extensions of C++, as far as the kernels use them, for the host's compiler. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

extern "C" {
#include "base/half.h"
#include "cuda_runtime_api.h"
#include "tests/cuda_shim/grid.h"
}

#define __global__
#define __device__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)

static const shim_extent &threadIdx = shim_place.thread;
static const shim_extent &blockIdx = shim_place.block;
static const shim_extent &gridDim = shim_place.grid;

/* Their alignment is CUDA's, which the shim's build checks at each access. */
struct alignas(16) float4 {
    float x, y, z, w;
};

struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};

struct alignas(8) uint2 {
    uint32_t x, y;
};

struct dim3 : shim_extent {
    dim3(unsigned width = 1, unsigned height = 1) : shim_extent{width, height}
    {
    }
};

inline float4 make_float4(float x, float y, float z, float w)
{
    return {x, y, z, w};
}

inline uint2 make_uint2(uint32_t x, uint32_t y)
{
    return {x, y};
}

inline float __uint_as_float(uint32_t bits)
{
    return half_float_from_bits(bits);
}

inline uint32_t __float_as_uint(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

template <typename Value> Value __ldg(const Value *place)
{
    return *place;
}

/* Only one thread runs at a time. */
inline unsigned atomicAdd(unsigned *place, unsigned amount)
{
    *place += amount;
    return *place - amount;
}

inline void __syncthreads(int line = __builtin_LINE())
{
    shim_meet_block(line);
}

inline void __syncwarp(int line = __builtin_LINE())
{
    shim_meet_warp(shim_offer{}, line);
}

inline float __shfl_xor_sync(unsigned lanes, float value, unsigned distance,
                             int line = __builtin_LINE())
{
    const shim_offer *offers = shim_meet_warp({{__float_as_uint(value)}}, line);
    unsigned other = threadIdx.x % SHIM_WARP_LANES ^ distance;
    return lanes == UINT32_MAX && other < SHIM_WARP_LANES ? __uint_as_float(offers[other].words[0])
                                                          : NAN;
}

inline void mma_m16n8k16(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low,
                         uint32_t right_high, int line = __builtin_LINE())
{
    shim_offer own = {{left[0], left[1], left[2], left[3], right_low, right_high}};
    shim_multiply_fragments(shim_meet_warp(own, line), threadIdx.x % SHIM_WARP_LANES, sums);
}

struct cudaLaunchConfig_t {
    dim3 gridDim;
    dim3 blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
};

template <typename Work>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(Work),
                               const Work &work)
{
    static_assert(sizeof(Work) <= 4096, "CUDA limits a kernel's arguments");
    struct Call {
        void (*kernel)(Work);
        Work work;

        static void run(const void *call)
        {
            static_cast<const Call *>(call)->kernel(static_cast<const Call *>(call)->work);
        }
    } call = {kernel, work};

    shim_launch launch = {config->gridDim, config->blockDim, config->dynamicSmemBytes, Call::run};
    return shim_launch_grid(&launch, &call, sizeof call, config->stream);
}
