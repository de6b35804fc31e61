/* The native backend at int8: products and attention are sums of integers. Each row is quantised by
 * itself, so its bits do not depend on the batch. */
#include "model/backend/cpu/int8/int8.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/cpu.h"
#include "model/backend/cpu/int8/byte_cache.h"
#include "model/backend/cpu/int8/quantised.h"
#include "model/backend/cpu/int8/self_check.h"
#include "model/backend/cpu/int8/state.h"

enum {
    ROWS_PER_TASK = 4,
    /* A task's rows stay in the second-level cache, beside two panels. */
    BAND_INPUTS = 768 << 10,
};

struct quantising {
    const struct cpu_backend *cpu;
    const struct matrix *const *matrices;
    size_t matrix_step; /* 1 if there is one for each row, or 0 */
    const struct activations *in;
    const struct int8_rows *rows;
};

static void quantise_rows(void *context, size_t task, size_t thread)
{
    const struct quantising *work = context;
    size_t end = size_min((task + 1) * ROWS_PER_TASK, work->in->rows);

    for (size_t row = task * ROWS_PER_TASK; row < end; row++) {
        const struct matrix *matrix = work->matrices[row * work->matrix_step];
        struct int8_source source = {
            .values = work->in->data + row * work->in->stride,
            .depth = matrix->inputs,
            .centres = matrix->centres,
            .spreads = matrix->spreads,
            .scratch = cpu_matrix_row(work->cpu, thread),
        };
        int8_state_of(work->cpu)->kernels->quantise_row(&source, work->rows, row);
    }
}

/* An odd number of cache lines, or a row's blocks would all fall into the same cache sets. */
static size_t block_stride(size_t row_count)
{
    return (size_round_up(row_count, INT8_ROW_GROUP) | 1) * INT8_BLOCK;
}

static void make_room(struct row_buffer *buffer, size_t row_count, size_t depth)
{
    buffer->rows.block_stride = block_stride(row_count);

    /* An expert's group of rows starts anywhere, and so may reach past the last. */
    size_t size = buffer->rows.block_stride * size_divide_up(depth, INT8_BLOCK) +
                  (size_t)INT8_ROW_GROUP * INT8_BLOCK + CACHE_LINE_BYTES;
    buffer->memory = memory_grow(buffer->memory, &buffer->capacity, size, 1);
    buffer->rows.bytes = buffer->memory + -(uintptr_t)buffer->memory % CACHE_LINE_BYTES;
    buffer->rows.terms = memory_grow(buffer->rows.terms, &buffer->term_capacity, row_count,
                                     sizeof *buffer->rows.terms);
}

static const void *quantise_all(struct quantising work, size_t slot)
{
    struct row_buffer *buffer = &int8_state_of(work.cpu)->buffers[slot];
    make_room(buffer, work.in->rows, work.in->width);
    work.rows = &buffer->rows;

    size_t task_count = size_divide_up(work.in->rows, ROWS_PER_TASK);
    thread_pool_run(work.cpu->threads, task_count, quantise_rows, &work);
    return &buffer->rows;
}

static const void *prepare(const struct cpu_backend *cpu, const struct matrix *matrix,
                           const struct activations *in, size_t slot)
{
    return quantise_all((struct quantising){cpu, &matrix, .matrix_step = 0, .in = in}, slot);
}

static const void *prepare_each(const struct cpu_backend *cpu, const struct matrix *const *matrices,
                                const struct activations *in, size_t slot)
{
    return quantise_all((struct quantising){cpu, matrices, .matrix_step = 1, .in = in}, slot);
}

struct gathered_rows {
    struct int8_rows rows;
    struct int8_row_terms terms[PRODUCT_MAX_ROWS];
    _Alignas(CACHE_LINE_BYTES) uint8_t bytes[];
};

static const void *gather(const void *prepared, const uint32_t *rows, size_t count, size_t depth,
                          void *scratch)
{
    const struct int8_rows *all = prepared;
    struct gathered_rows *some = scratch;
    some->rows = (struct int8_rows){some->bytes, block_stride(count), some->terms};

    for (size_t i = 0; i < count; i++) {
        some->terms[i] = all->terms[rows[i]];
    }
    for (size_t block = 0; block * INT8_BLOCK < depth; block++) {
        const uint8_t *from = all->bytes + block * all->block_stride;
        uint8_t *to = some->bytes + block * some->rows.block_stride;
        for (size_t i = 0; i < count; i++) {
            memcpy(to + i * INT8_BLOCK, from + (size_t)rows[i] * INT8_BLOCK, INT8_BLOCK);
        }
    }
    return &some->rows;
}

static void multiply(const struct cpu_backend *cpu, const struct product *product)
{
    int8_state_of(cpu)->kernels->multiply(product);
}

static void release(void *context)
{
    struct int8_state *state = context;
    for (size_t slot = 0; slot < PRODUCTS_AT_ONCE; slot++) {
        free(state->buffers[slot].memory);
        free(state->buffers[slot].rows.terms);
    }
    free(state);
}

struct backend *int8_open(const struct backend_options *options, const struct int8_kernels *kernels,
                          struct error *error)
{
    if (!int8_self_check(kernels)) {
        error_set(error, ERROR_SYSTEM,
                  "this CPU's %s instructions gave wrong sums in a check; choose others with --isa",
                  isa_name(options->isa));
        return NULL;
    }

    struct int8_state *state = memory_allocate(1, sizeof *state);
    state->kernels = kernels;

    struct cpu_multiplier multiplier = {
        .format = &matrix_format_quantised,
        .panel_columns = kernels->panel_columns,
        .band_inputs = BAND_INPUTS,
        .prepare = prepare,
        .multiply = multiply,
        .prepare_each = prepare_each,
        .gather = gather,
        .state = state,
        .release = release,
    };
    return cpu_open(options, multiplier, &kernels->attention);
}

static struct backend *open_best(const struct backend_options *options, struct error *error)
{
    return int8_open(options, int8_kernels_for(options->isa, isa_has_vnni(options->isa)), error);
}

static size_t block_bytes(const struct attention_shape *shape)
{
    size_t head_bytes = byte_cache_head_bytes(shape->head_size, KV_BLOCK_TOKENS);
    return shape->layer_count * shape->kv_head_count * head_bytes;
}

static size_t thread_bytes(const struct attention_shape *shape)
{
    return cpu_cache_scratch_bytes(&int8_kernels_for(isa_best(), false)->attention, shape);
}

const struct backend_kind backend_native_int8 = {
    .name = "native",
    .precision = "int8",
    .revision = 1,
    .rounds_keys = true,
    .rounds_updates = true,
    .column_bytes = quantised_column_bytes,
    .features = ALL_FEATURES,
    .output_multiple = 64,
    .block_bytes = block_bytes,
    .thread_bytes = thread_bytes,
    .open = open_best,
};
