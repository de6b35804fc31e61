/* The OpenBLAS backend: matrix products by cblas_sgemm, one panel per call on Sheaf's threads.
 *
 * The library is opened on demand because it starts a thread per core as it loads. Every other
 * sheaf process would pay for those, and they would take signals meant for its main thread. */
#include <cblas.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/cpu.h"
#include "model/backend/cpu/stored.h"

enum {
    /* sgemm repacks the activations at each call, which wide panels make rare. */
    PANEL_COLUMNS = 384,
    /* How much of a panel is multiplied at once, and so widened if its weights are narrow. */
    SLICE_DEPTH = 256,
};

struct openblas {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(openblas_set_num_threads) *set_thread_count;
};

/* Where they lie, or in `scratch`. */
static const float *slice_as_floats(const struct cpu_kernels *kernels,
                                    const struct product *product, size_t first_k, size_t depth,
                                    float *scratch)
{
    if (product->type == TENSOR_F32) {
        return (const float *)product->panel + first_k * PANEL_COLUMNS;
    }
    if (product->type != TENSOR_QUANTISED) {
        kernels->widen(product->type, (const uint16_t *)product->panel + first_k * PANEL_COLUMNS,
                       depth * PANEL_COLUMNS, scratch);
        return scratch;
    }

    for (size_t column = 0; column < product->panel_outputs; column += kernels->panel_columns) {
        kernels->expand_codes(product, first_k, first_k + depth, column, scratch + column,
                              PANEL_COLUMNS);
    }
    return scratch;
}

static void multiply(const struct cpu_backend *cpu, const struct product *product)
{
    const struct openblas *openblas = cpu->multiplier.state;
    float sums[PRODUCT_MAX_ROWS * PANEL_COLUMNS];
    float widened[SLICE_DEPTH * PANEL_COLUMNS];

    for (size_t k = 0; k < product->depth; k += SLICE_DEPTH) {
        size_t depth = size_min(SLICE_DEPTH, product->depth - k);
        const float *weights = slice_as_floats(cpu->kernels, product, k, depth, widened);
        openblas->sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, (int)product->rows,
                        (int)product->panel_outputs, (int)depth, 1.0F, product->in + k,
                        (int)product->in_stride, weights, PANEL_COLUMNS, k > 0 ? 1.0F : 0.0F, sums,
                        PANEL_COLUMNS);
    }
    cpu->kernels->end_product(product, sums, PANEL_COLUMNS);
}

/* ISO C has no cast from an object pointer to a function pointer, so this copies the address. */
static bool find_function(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static struct backend *open_openblas(const struct backend_options *options, struct error *error)
{
    struct openblas openblas;
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (library == NULL || !find_function(library, "cblas_sgemm", &openblas.sgemm) ||
        !find_function(library, "openblas_set_num_threads", &openblas.set_thread_count)) {
        error_set(error, ERROR_SYSTEM, "the openblas backend needs OpenBLAS: %s", dlerror());
        return NULL;
    }
    openblas.set_thread_count(1);

    struct cpu_multiplier multiplier = {
        .format = &matrix_format_stored,
        .panel_columns = PANEL_COLUMNS,
        .multiply = multiply,
        .state = memory_copy(&openblas, sizeof openblas),
        .release = free,
    };
    return cpu_open(options, multiplier, &cpu_kernels_for(options->isa)->attention);
}

const struct backend_kind backend_openblas = {
    .name = "openblas",
    .precision = "f32",
    .features = ALL_FEATURES,
    .column_bytes = stored_column_bytes,
    .output_multiple = PANEL_COLUMNS,
    .block_bytes = cpu_cache_block_bytes,
    .thread_bytes = cpu_cache_thread_bytes,
    .open = open_openblas,
};
