/* What the operations of a CPU backend share. */
#pragma once

#include "model/backend/backend.h"
#include "model/backend/cpu/arena.h"
#include "model/backend/cpu/kernels/kernels.h"

struct cpu_backend;

enum {
    PRODUCTS_AT_ONCE = 2, /* of a gated linear map */

    /* With fewer tasks for each thread, some would wait long for the last. */
    TASKS_PER_THREAD = 4,
    /* Fewer rows than this do too little arithmetic for the weights that they read. */
    BAND_MIN_ROWS = 16,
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

    /* With `prepare`: the same for rows that each meet a matrix of their own. */
    const void *(*prepare_each)(const struct cpu_backend *cpu, const struct matrix *const *matrices,
                                const struct activations *in, size_t slot);
    /* With `prepare`: copies some prepared rows, and returns them as a product's `prepared`.
     * `scratch` has room for PRODUCT_MAX_ROWS rows of floats, which is the most. */
    const void *(*gather)(const void *prepared, const uint32_t *rows, size_t count, size_t depth,
                          void *scratch);

    void *state; /* its own */
    void (*release)(void *state);
};

struct cpu_backend {
    struct backend backend;
    const struct cpu_kernels *kernels;
    struct cpu_multiplier multiplier;
    struct cpu_multiplier exact_multiplier; /* for the matrices that are `is_exact` */
    const struct attention_kernels *attention;
    struct thread_pool *threads;

    struct arena arena;
    float *rows; /* see cpu_matrix_row */
    size_t row_floats;
    struct cpu_cache *caches[CACHE_MAX_GROUPS]; /* one for each group */
    struct cpu_experts *experts;                /* NULL in a model without any */
    struct state_store *states;                 /* NULL without recurrent layers */
    struct cpu_updates *updates;                /* NULL without adapters */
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
