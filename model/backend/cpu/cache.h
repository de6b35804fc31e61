/* One group of the KV cache on the CPU. A block is [layer][head], and the attention kernels
 * decide what a head's part holds. Most of these are operations of backend.h. */
#pragma once

#include "model/backend/cpu/attention_plan.h"
#include "model/backend/cpu/state.h"

struct cpu_cache {
    struct attention_shape shape;
    size_t head_stride; /* in bytes */
    size_t block_stride;

    char *blocks;
    size_t mapped_bytes;
    size_t populated_bytes; /* from the start */

    /* For each thread in turn. */
    char *scratch;
    size_t scratch_bytes;
    float *scores;
    size_t score_count;

    struct attention_plan plan; /* of the pass under way */
};

/* What each thread needs for its scratch and its scores. */
size_t cpu_cache_scratch_bytes(const struct attention_kernels *kernels,
                               const struct attention_shape *shape);

/* At float32. */
size_t cpu_cache_block_bytes(const struct attention_shape *shape);
size_t cpu_cache_thread_bytes(const struct attention_shape *shape);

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

char *cpu_cache_head(const struct cpu_cache *cache, block_id block, size_t layer, size_t head);
