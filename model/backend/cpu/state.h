/* What the operations of a CPU backend share. */
#pragma once

#include "model/backend/backend.h"
#include "model/backend/cpu/arena.h"
#include "model/backend/cpu/kernels/kernels.h"

struct cpu_backend;

enum {
    PRODUCTS_AT_ONCE = 2 /* of a gated linear map */
};

/* How a panel of weights is held and multiplied; see matrix.h. */
struct cpu_multiplier {
    const struct matrix_format *format;
    size_t panel_columns;
    size_t band_inputs; /* optional: how many the rows of one task should have together, at most */

    /* Optional: makes what a product has as `prepared`, once for all panels of the matrix. It lasts
     * until the next call with the same `slot`, which is below PRODUCTS_AT_ONCE. */
    const void *(*prepare)(const struct cpu_backend *cpu, const struct matrix *matrix,
                           const struct activations *in, size_t slot);
    void (*multiply)(const struct cpu_backend *cpu, const struct product *product);

    void *state; /* its own */
    void (*release)(void *state);
};

struct cpu_backend {
    struct backend backend;
    const struct cpu_kernels *kernels;
    struct cpu_multiplier multiplier;
    const struct attention_kernels *attention;
    struct thread_pool *threads;

    struct arena arena;
    float *rows; /* see cpu_matrix_row */
    size_t row_floats;
    struct cpu_cache *caches[CACHE_MAX_GROUPS]; /* one for each group */
    const struct pass *pass;
};

static inline struct cpu_backend *cpu_of(struct backend *backend)
{
    return (struct cpu_backend *)backend;
}

/* Memory that lasts until the backend is closed, and counts as allocated. */
static inline void *cpu_take(struct cpu_backend *cpu, size_t size, struct error *error)
{
    cpu->backend.allocated_bytes += size;
    return arena_take(&cpu->arena, size, error);
}
