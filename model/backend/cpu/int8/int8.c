/* The native backend at int8: every product's weights and rows are quantised, and all else stays
 * float32. A row is quantised by itself, so its bits do not depend on the batch. */
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/cpu.h"
#include "model/backend/cpu/int8/kernels.h"
#include "model/backend/cpu/int8/quantised.h"

enum {
    ROWS_PER_TASK = 8
};

struct int8_state {
    const struct int8_kernels *kernels;
    struct int8_rows rows; /* of the product under way */
    size_t block_capacity;
    size_t start_capacity;
};

struct quantising {
    const struct int8_state *state;
    const struct matrix *matrix;
    const struct activations *in;
};

static void quantise_rows(void *context, size_t task, size_t thread)
{
    (void)thread;
    const struct quantising *work = context;
    size_t end = size_min((task + 1) * ROWS_PER_TASK, work->in->rows);

    for (size_t row = task * ROWS_PER_TASK; row < end; row++) {
        struct int8_source source = {
            .values = work->in->data + row * work->in->stride,
            .centres = work->matrix->centres,
            .spreads = work->matrix->spreads,
            .depth = work->matrix->inputs,
        };
        work->state->kernels->quantise(&source, &work->state->rows, row);
    }
}

static void prepare(const struct cpu_backend *cpu, const struct matrix *matrix,
                    const struct activations *in)
{
    struct int8_state *state = cpu->multiplier.state;
    struct int8_rows *rows = &state->rows;
    size_t block_count = in->rows * size_divide_up(matrix->inputs, INT8_BLOCK);

    rows->count = in->rows;
    rows->blocks =
        memory_grow(rows->blocks, &state->block_capacity, block_count, state->kernels->block_bytes);
    rows->starts = memory_grow(rows->starts, &state->start_capacity, in->rows, sizeof(float));

    struct quantising work = {state, matrix, in};
    thread_pool_run(cpu->threads, size_divide_up(in->rows, ROWS_PER_TASK), quantise_rows, &work);
}

static void multiply(const struct cpu_backend *cpu, const struct product *product)
{
    const struct int8_state *state = cpu->multiplier.state;
    state->kernels->multiply(product, &state->rows);
}

static void release(void *context)
{
    struct int8_state *state = context;
    free(state->rows.blocks);
    free(state->rows.starts);
    free(state);
}

static struct backend *open_int8(const struct backend_options *options, struct error *error)
{
    (void)error;
    struct int8_state *state = memory_allocate(1, sizeof *state);
    state->kernels = int8_kernels_for(options->isa, isa_has_vnni(options->isa));

    struct cpu_multiplier multiplier = {
        .format = &matrix_format_quantised,
        .panel_columns = state->kernels->panel_columns,
        .step_depth = state->kernels->step_depth,
        .prepare = prepare,
        .multiply = multiply,
        .state = state,
        .release = release,
    };
    return cpu_open(options, multiplier);
}

const struct backend_kind backend_native_int8 = {
    .name = "native",
    .precision = "int8",
    .revision = 1,
    .column_bytes = quantised_column_bytes,
    .block_bytes = cpu_cache_block_bytes,
    .open = open_int8,
};
