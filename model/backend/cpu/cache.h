/* One group of the KV cache on the CPU. A block is [layer][head][keys, values], laid out as
 * kernels.h says. Most of these are operations of backend.h. */
#pragma once

#include "model/backend/cpu/state.h"

struct cpu_cache {
    struct attention_shape shape;
    size_t padded_size;
    size_t head_stride;
    size_t block_stride;

    float *blocks;
    size_t mapped_bytes;
    size_t populated_bytes; /* from the start */

    /* Per thread and query of a tile: scores, then sums. */
    float *scratch;
    size_t score_floats;

    /* Where each group starts among the rows, and then where the last ends. */
    size_t *group_starts;
    size_t group_capacity;
};

size_t cpu_cache_block_bytes(const struct attention_shape *shape);

bool cpu_cache_open(struct backend *backend, size_t group, const struct attention_shape *shape,
                    size_t block_count, struct error *error);

/* Accepts NULL. */
void cpu_cache_close(struct cpu_cache *cache);

/* Faults in the pages that a pass is the first to use, each on one thread. If attention touched
 * them first, every thread would fault on the same page at once. */
void cpu_cache_prepare(struct backend *backend, const struct pass *pass);

void cpu_cache_copy_block(struct backend *backend, size_t group, block_id from, block_id to,
                          size_t token_count);
void cpu_cache_discard_block(struct backend *backend, size_t group, block_id block);

float *cpu_cache_head(const struct cpu_cache *cache, block_id block, size_t layer, size_t head);
