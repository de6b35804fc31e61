/* The native backend at int8: products and attention are sums of integers. Each row is quantised by
 * itself, so its bits do not depend on the batch. */
#include "model/backend/cpu/int8/int8.h"

#include <stdlib.h>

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
    const struct matrix *matrix;
    const struct activations *in;
    const struct int8_rows *rows;
};

static void quantise_rows(void *context, size_t task, size_t thread)
{
    const struct quantising *work = context;
    size_t end = size_min((task + 1) * ROWS_PER_TASK, work->in->rows);

    for (size_t row = task * ROWS_PER_TASK; row < end; row++) {
        struct int8_source source = {
            .values = work->in->data + row * work->in->stride,
            .depth = work->matrix->inputs,
            .centres = work->matrix->centres,
            .spreads = work->matrix->spreads,
            .scratch = cpu_matrix_row(work->cpu, thread),
        };
        int8_state_of(work->cpu)->kernels->quantise_row(&source, work->rows, row);
    }
}

static void make_room(struct row_buffer *buffer, size_t row_count, size_t depth)
{
    /* An odd number of cache lines, or a row's blocks would all fall into the same cache sets. */
    size_t padded_rows = size_round_up(row_count, INT8_ROW_GROUP) | 1;
    buffer->rows.block_stride = padded_rows * INT8_BLOCK;

    size_t size = padded_rows * size_round_up(depth, INT8_BLOCK) + CACHE_LINE_BYTES;
    buffer->memory = memory_grow(buffer->memory, &buffer->capacity, size, 1);
    buffer->rows.bytes = buffer->memory + -(uintptr_t)buffer->memory % CACHE_LINE_BYTES;
    buffer->rows.terms = memory_grow(buffer->rows.terms, &buffer->term_capacity, row_count,
                                     sizeof *buffer->rows.terms);
}

static const void *prepare(const struct cpu_backend *cpu, const struct matrix *matrix,
                           const struct activations *in, size_t slot)
{
    struct row_buffer *buffer = &int8_state_of(cpu)->buffers[slot];
    make_room(buffer, in->rows, matrix->inputs);

    struct quantising work = {cpu, matrix, in, &buffer->rows};
    thread_pool_run(cpu->threads, size_divide_up(in->rows, ROWS_PER_TASK), quantise_rows, &work);
    return &buffer->rows;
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
    .column_bytes = quantised_column_bytes,
    .block_bytes = block_bytes,
    .thread_bytes = thread_bytes,
    .open = open_best,
};
