#include "model/backend/cpu/matrix.h"

#include <assert.h>

#include "base/bounds.h"

enum {
    /* With fewer tasks for each thread, some would wait long for the last. */
    TASKS_PER_THREAD = 4,
    /* Fewer rows than this do too little arithmetic for the weights that they read. */
    BAND_MIN_ROWS = 16,
};

const struct matrix *cpu_matrix_load(struct backend *backend, const struct matrix_source *source,
                                     struct error *error)
{
    struct cpu_backend *cpu = cpu_of(backend);
    const struct matrix_format *format = cpu->multiplier.format;
    struct matrix *matrix = cpu_take(cpu, sizeof *matrix, error);
    if (matrix == NULL) {
        return NULL;
    }

    *matrix = (struct matrix){
        .inputs = source->inputs,
        .outputs = source->outputs,
        .type = source->type,
        .panel_columns = cpu->multiplier.panel_columns,
        .step_depth = cpu->multiplier.step_depth,
        .panel_bytes = cpu->multiplier.panel_columns * format->column_bytes(source),
    };

    size_t panel_count = size_divide_up(matrix->outputs, matrix->panel_columns);
    matrix->panels = cpu_take(cpu, panel_count * matrix->panel_bytes, error);
    return matrix->panels != NULL && format->pack(cpu, source, matrix, error) ? matrix : NULL;
}

/* A product cut into a grid of tasks: bands of rows by panels. */
struct linear_grid {
    const struct cpu_backend *cpu;
    const struct linear *linear;
    enum epilogue epilogue;
    const struct activations *in;
    const struct activations *out;

    size_t panel_count;
    size_t band_count;
};

static void multiply_panel(void *context, size_t task, size_t thread)
{
    (void)thread;
    const struct linear_grid *grid = context;
    const struct matrix *matrix = grid->linear->weights;
    const float *bias = grid->linear->bias;

    size_t band = task / grid->panel_count;
    size_t first_row = grid->in->rows * band / grid->band_count;
    size_t end_row = grid->in->rows * (band + 1) / grid->band_count;
    size_t column = task % grid->panel_count * matrix->panel_columns;

    struct product product = {
        .in = grid->in->data + first_row * grid->in->stride,
        .in_stride = grid->in->stride,
        .out = grid->out->data + first_row * grid->out->stride + column,
        .out_stride = grid->out->stride,
        .panel = cpu_matrix_panel(matrix, column),
        .type = matrix->type,
        .bias = bias != NULL ? bias + column : NULL,
        .first_row = first_row,
        .rows = end_row - first_row,
        .depth = matrix->inputs,
        .columns = size_min(matrix->panel_columns, matrix->outputs - column),
        .epilogue = grid->epilogue,
    };
    grid->cpu->multiplier.multiply(grid->cpu, &product);
}

/* Each band reads the weights again, so there are only as many as the kernel and threads need. */
static size_t count_bands(size_t rows, size_t panel_count, size_t thread_count)
{
    size_t for_threads = size_divide_up(thread_count * TASKS_PER_THREAD, panel_count);
    return size_max(size_divide_up(rows, PRODUCT_MAX_ROWS),
                    size_min(for_threads, rows / BAND_MIN_ROWS));
}

void cpu_matrix_linear(struct backend *backend, const struct linear *linear, enum epilogue epilogue,
                       const struct activations *in, struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    const struct matrix *matrix = linear->weights;
    assert(in->width == matrix->inputs && out->width == matrix->outputs);
    out->rows = in->rows;

    if (cpu->multiplier.prepare != NULL) {
        cpu->multiplier.prepare(cpu, matrix, in);
    }

    struct linear_grid grid = {
        .cpu = cpu, .linear = linear, .epilogue = epilogue, .in = in, .out = out};
    grid.panel_count = size_divide_up(matrix->outputs, matrix->panel_columns);
    grid.band_count = count_bands(in->rows, grid.panel_count, thread_pool_size(cpu->threads));
    thread_pool_run(cpu->threads, grid.band_count * grid.panel_count, multiply_panel, &grid);
}

struct lookup {
    const struct cpu_backend *cpu;
    const struct embedding *embedding;
    const struct activations *out;
};

static void look_up_row(void *context, size_t row, size_t thread)
{
    (void)thread;
    const struct lookup *lookup = context;
    const struct embedding *embedding = lookup->embedding;
    const struct pass_row *at = &lookup->cpu->pass->rows[row];

    size_t entry = embedding->by_position ? at->position : (size_t)at->token;
    assert(entry < embedding->table->outputs);

    const struct matrix_format *format = lookup->cpu->multiplier.format;
    float *out = lookup->out->data + row * lookup->out->stride;
    for (size_t i = 0; i < lookup->out->width; i++) {
        float value = embedding->scale * format->weight(embedding->table, i, entry);
        out[i] = embedding->by_position ? out[i] + value : value;
    }
}

void cpu_matrix_embed(struct backend *backend, const struct embedding *embedding,
                      struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    assert(out->width == embedding->table->inputs);
    out->rows = cpu->pass->row_count;

    struct lookup lookup = {.cpu = cpu, .embedding = embedding, .out = out};
    thread_pool_run(cpu->threads, out->rows, look_up_row, &lookup);
}
