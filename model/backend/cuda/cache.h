/* The KV cache on the device, at the backend's precision, and attention over it. */
#pragma once

#include "model/backend/cuda/state.h"

size_t cuda_cache_block_bytes_f32(const struct attention_shape *shape);
size_t cuda_cache_block_bytes_bf16(const struct attention_shape *shape);

/* The backend's operations. */
bool cuda_cache_open(struct backend *backend, size_t group, const struct attention_shape *shape,
                     size_t block_count, struct error *error);
void cuda_cache_copy_block(struct backend *backend, size_t group, block_id from, block_id to,
                           size_t token_count);
void cuda_cache_attend(struct backend *backend, const struct attention *attention,
                       struct activations *qkv, struct activations *out);

void cuda_cache_close(struct cuda_backend *cuda);

/* Copies are gathered for one launch, which must come before the next pass. */
void cuda_cache_flush_copies(struct cuda_backend *cuda);

/* Query heads for each key and value head, in every group; 0 without a cache. */
size_t cuda_cache_queries_per_head(const struct cuda_backend *cuda);
