/* What the operations of a CUDA backend share. */
#pragma once

#include "model/backend/cuda/module/module.h"

struct cuda_backend {
    struct backend backend;
    struct backend_options options;
    bool is_bf16;
    bool is_for_self_check; /* it runs another's self-check, and so needs none itself */

    const struct cuda_module *module;
    struct cuda_queue *queue;
    size_t device;
    size_t sharers; /* how many workers use the device, this one included */

    void **taken;
    size_t taken_count;
    size_t taken_capacity;

    struct cuda_matrices *matrices;
    struct cuda_buffers *buffers;
    struct cuda_staging *staging;
    struct cuda_cache *caches[CACHE_MAX_GROUPS]; /* one for each group */
    struct cuda_logits *logits;
    const struct pass *pass; /* the one being issued */
};

static inline struct cuda_backend *cuda_of(struct backend *backend)
{
    return (struct cuda_backend *)backend;
}

/* Zeroed memory on the device that lasts until the backend is closed, and counts as allocated.
 * NULL after a failure. */
void *cuda_take(struct cuda_backend *cuda, size_t size);

/* Reports the first failure of anything so far. */
bool cuda_check(struct cuda_backend *cuda, struct error *error);

/* Waits for everything so far, and then checks. Only while no pass is in flight. */
bool cuda_settle(struct cuda_backend *cuda, struct error *error);
