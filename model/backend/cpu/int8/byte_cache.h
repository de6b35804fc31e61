/* A head's part of a block of the 8-bit cache. Keys and values are rotated, and each has one scale.
 * Both lie as the columns of `struct dots` do, so that a few copies make a chunk's operands. */
#pragma once

#include "model/backend/cpu/int8/kernels.h"

struct byte_head {
    float key_scales[KV_BLOCK_TOKENS];
    float value_exponents[KV_BLOCK_TOKENS]; /* each value's scale is 2 to this power */

    /* The keys as [padded size / INT8_STEP][positions][INT8_STEP], and then the values as
     * [padded size / 16][positions / INT8_STEP][16][INT8_STEP]. */
    int8_t numbers[];
};

static inline size_t byte_cache_head_bytes(size_t head_size, size_t token_count)
{
    (void)token_count; /* the positions are interleaved */
    return sizeof(struct byte_head) + 2 * head_padded_size(head_size) * KV_BLOCK_TOKENS;
}
