/* Where keys and values lie. Each precision orders a head's block so that a warp of its attention
 * kernel reads straight into the registers that need it, in whole cache lines. */
#pragma once

#include "model/backend/cuda/module/quad.cuh"

constexpr unsigned BLOCK_TOKENS = KV_BLOCK_TOKENS;
static_assert(BLOCK_TOKENS == 16, "a block is one side of a tensor core's tile");

/* A head's keys in a block. Its values follow them. */
template <typename Number>
__device__ Number *keys_of(const cuda_attention &work, block_id block, unsigned kv_head)
{
    size_t head = (size_t)block * work.kv_head_count + kv_head;
    return static_cast<Number *>(work.cache) + head * 2 * BLOCK_TOKENS * work.padded_size;
}

template <typename Number> struct Layout;

template <> struct Layout<float> {
    /* [quad of dimensions][token][dimension of the quad] */
    __device__ static unsigned key(unsigned token, unsigned dimension)
    {
        return (dimension / QUAD * BLOCK_TOKENS + token) * QUAD + dimension % QUAD;
    }

    /* [token][dimension] */
    __device__ static unsigned value(unsigned token, unsigned dimension, unsigned padded_size)
    {
        return token * padded_size + dimension;
    }
};

/* Every 16 dimensions make a square of 16 by 16, which is two right operands of the instruction
 * mma.m16n8k16 side by side. A lane's four registers of it are adjacent. */
template <> struct Layout<uint16_t> {
    /* The product sums over `k`. */
    __device__ static unsigned in_square(unsigned k, unsigned n)
    {
        unsigned lane = n % 8 * 4 + k % 8 / 2;
        unsigned word = n / 8 * 2 + k / 8;
        return (lane * 4 + word) * 2 + k % 2;
    }

    __device__ static unsigned key(unsigned token, unsigned dimension)
    {
        return dimension / 16 * 256 + in_square(dimension % 16, token);
    }

    __device__ static unsigned value(unsigned token, unsigned dimension, unsigned)
    {
        return dimension / 16 * 256 + in_square(token, dimension % 16);
    }
};
