#include "model/backend/cpu/matrix.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/cpu.h"

enum {
    /* How many rows of the stored tensor one loading task reads. */
    LOAD_ROWS = 48,
    /* A few tasks per thread even out a thread that runs slow. */
    TASKS_PER_THREAD = 4,
};

/* [panel_count][inputs][panel_columns]: the outputs are cut into panels, and each panel is read
 * from start to end by a product. */
struct matrix {
    float *panels;
    size_t inputs;
    size_t outputs;
    size_t panel_columns;
};

static float *weight_at(const struct matrix *matrix, size_t input, size_t output)
{
    size_t panel = output / matrix->panel_columns;
    size_t column = output % matrix->panel_columns;
    return matrix->panels + (panel * matrix->inputs + input) * matrix->panel_columns + column;
}

struct load_thread {
    float *rows;
    struct error error;
};

struct load {
    const struct matrix_source *source;
    const struct matrix *matrix;
    size_t row_count; /* of the stored tensor */
    size_t row_size;
    struct load_thread *threads;
};

static void pack_input(const struct matrix *matrix, size_t input, const float *weights)
{
    for (size_t output = 0; output < matrix->outputs; output += matrix->panel_columns) {
        size_t count = size_min(matrix->panel_columns, matrix->outputs - output);
        memcpy(weight_at(matrix, input, output), weights + output, count * sizeof *weights);
    }
}

static void pack_output(const struct matrix *matrix, size_t output, const float *weights)
{
    float *column = weight_at(matrix, 0, output);
    for (size_t input = 0; input < matrix->inputs; input++) {
        column[input * matrix->panel_columns] = weights[input];
    }
}

static void load_rows(void *context, size_t task, size_t thread)
{
    const struct load *load = context;
    struct load_thread *own = &load->threads[thread];
    size_t first = task * LOAD_ROWS;
    size_t count = size_min(LOAD_ROWS, load->row_count - first);

    if (own->rows == NULL) {
        own->rows = memory_allocate(LOAD_ROWS * load->row_size, sizeof *own->rows);
    }
    if (!tensor_read_floats(load->source->tensor, first * load->row_size, count * load->row_size,
                            own->rows, &own->error)) {
        return;
    }

    for (size_t row = 0; row < count; row++) {
        if (load->source->layout == MATRIX_BY_INPUT) {
            pack_input(load->matrix, first + row, own->rows + row * load->row_size);
        } else {
            pack_output(load->matrix, first + row, own->rows + row * load->row_size);
        }
    }
}

static bool fill(struct thread_pool *pool, const struct matrix *matrix,
                 const struct matrix_source *source, struct error *error)
{
    bool by_input = source->layout == MATRIX_BY_INPUT;
    size_t thread_count = thread_pool_size(pool);
    struct load load = {
        .source = source,
        .matrix = matrix,
        .row_count = by_input ? source->inputs : source->outputs,
        .row_size = by_input ? source->outputs : source->inputs,
        .threads = memory_allocate(thread_count, sizeof *load.threads),
    };
    thread_pool_run(pool, size_divide_up(load.row_count, LOAD_ROWS), load_rows, &load);

    bool ok = true;
    for (size_t thread = 0; thread < thread_count; thread++) {
        if (load.threads[thread].error.code != ERROR_NONE) {
            *error = load.threads[thread].error;
            ok = false;
        }
        free(load.threads[thread].rows);
    }
    free(load.threads);
    return ok;
}

const struct matrix *cpu_matrix_load(struct backend *backend, const struct matrix_source *source,
                                     struct error *error)
{
    struct cpu_backend *cpu = cpu_of(backend);
    struct matrix *matrix = cpu_take(cpu, sizeof *matrix, error);
    if (matrix == NULL) {
        return NULL;
    }

    matrix->inputs = source->inputs;
    matrix->outputs = source->outputs;
    matrix->panel_columns = cpu->multiplier.panel_columns;

    size_t padded_outputs = size_round_up(matrix->outputs, matrix->panel_columns);
    matrix->panels = cpu_take(cpu, matrix->inputs * padded_outputs * sizeof(float), error);
    if (matrix->panels == NULL || !fill(cpu->threads, matrix, source, error)) {
        return NULL;
    }
    return matrix;
}

/* A product cut into a grid of tasks: runs of panels by bands of rows. */
struct linear_grid {
    const struct cpu_backend *cpu;
    const struct linear *linear;
    enum linear_ending ending;
    const struct activations *in;
    const struct activations *out;

    size_t panel_count;
    size_t run_count;
    size_t band_count;
};

static void multiply_run(void *context, size_t task, size_t thread)
{
    (void)thread;
    const struct linear_grid *grid = context;
    const struct matrix *matrix = grid->linear->weights;
    const float *bias = grid->linear->bias;

    size_t band = task / grid->run_count;
    size_t first_row = grid->in->rows * band / grid->band_count;
    size_t end_row = grid->in->rows * (band + 1) / grid->band_count;

    size_t run = task % grid->run_count;
    size_t first_panel = grid->panel_count * run / grid->run_count;
    size_t end_panel = grid->panel_count * (run + 1) / grid->run_count;

    for (size_t panel = first_panel; panel < end_panel; panel++) {
        size_t column = panel * matrix->panel_columns;
        struct product product = {
            .in = grid->in->data + first_row * grid->in->stride,
            .in_stride = grid->in->stride,
            .out = grid->out->data + first_row * grid->out->stride + column,
            .out_stride = grid->out->stride,
            .panel = weight_at(matrix, 0, column),
            .bias = bias != NULL ? bias + column : NULL,
            .rows = end_row - first_row,
            .depth = matrix->inputs,
            .columns = size_min(matrix->panel_columns, matrix->outputs - column),
            .ending = grid->ending,
        };
        grid->cpu->multiplier.multiply(grid->cpu, &product);
    }
}

void cpu_matrix_linear(struct backend *backend, const struct linear *linear,
                       enum linear_ending ending, const struct activations *in,
                       struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    const struct matrix *matrix = linear->weights;
    assert(in->width == matrix->inputs && out->width == matrix->outputs);
    out->rows = in->rows;

    struct linear_grid grid = {
        .cpu = cpu, .linear = linear, .ending = ending, .in = in, .out = out};
    size_t thread_count = thread_pool_size(cpu->threads);
    grid.panel_count = size_divide_up(matrix->outputs, matrix->panel_columns);
    grid.run_count = size_min(grid.panel_count, thread_count * TASKS_PER_THREAD);

    /* Each band reads the weights again, so there are only as many as it takes to use every
     * thread. */
    size_t bands_for_threads = size_min(size_divide_up(thread_count, grid.run_count), in->rows);
    grid.band_count = size_max(size_divide_up(in->rows, PRODUCT_MAX_ROWS), bands_for_threads);

    thread_pool_run(cpu->threads, grid.band_count * grid.run_count, multiply_run, &grid);
}

struct lookup {
    const struct pass *pass;
    const struct matrix *table;
    enum embedding_key key;
    const struct activations *out;
};

static void look_up_row(void *context, size_t row, size_t thread)
{
    (void)thread;
    const struct lookup *lookup = context;
    const struct matrix *table = lookup->table;
    const struct pass_row *at = &lookup->pass->rows[row];

    bool by_token = lookup->key == EMBED_TOKEN;
    size_t entry = by_token ? (size_t)at->token : at->position;
    assert(entry < table->outputs);

    const float *column = weight_at(table, 0, entry);
    float *out = lookup->out->data + row * lookup->out->stride;
    for (size_t i = 0; i < table->inputs; i++) {
        float weight = column[i * table->panel_columns];
        out[i] = by_token ? weight : out[i] + weight;
    }
}

void cpu_matrix_embed(struct backend *backend, const struct matrix *table, enum embedding_key key,
                      struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    assert(out->width == table->inputs);
    out->rows = cpu->pass->row_count;

    struct lookup lookup = {.pass = cpu->pass, .table = table, .key = key, .out = out};
    thread_pool_run(cpu->threads, out->rows, look_up_row, &lookup);
}
