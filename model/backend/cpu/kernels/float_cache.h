/* A head's part of a block of the float32 cache: keys as [padded size][KV_BLOCK_TOKENS], and
 * straight after them values as [KV_BLOCK_TOKENS][padded size]. */
#pragma once

#include "base/bounds.h"
#include "model/backend/cpu/kernels/kernels.h"

static inline size_t float_cache_head_bytes(size_t head_size, size_t token_count)
{
    return (KV_BLOCK_TOKENS + token_count) * head_padded_size(head_size) * sizeof(float);
}
