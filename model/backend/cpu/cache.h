/* The KV cache on the CPU, and attention over it. These are operations of backend.h. */
#pragma once

#include "model/backend/backend.h"

struct cpu_cache;

size_t cpu_cache_block_bytes(const struct attention_shape *shape);

bool cpu_cache_open(struct backend *backend, const struct attention_shape *shape,
                    size_t block_count, struct error *error);

/* Accepts NULL. */
void cpu_cache_close(struct cpu_cache *cache);

/* Has the kernel clear the pages that a pass is the first to use, each on one thread. Left to
 * attention, every thread would fault on the same page at once. */
void cpu_cache_prepare(struct backend *backend, const struct pass *pass);

void cpu_cache_copy_block(struct backend *backend, block_id from, block_id to, size_t token_count);
void cpu_cache_discard_block(struct backend *backend, block_id block);

void cpu_cache_attend(struct backend *backend, const struct attention *attention,
                      const struct activations *qkv, struct activations *out);
