#include "model/backend/cpu/matrix.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/half.h"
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
    char *panels;
    enum tensor_type type;
    size_t inputs;
    size_t outputs;
    size_t panel_columns;
};

static void *weight_at(const struct matrix *matrix, size_t input, size_t output)
{
    size_t panel = output / matrix->panel_columns;
    size_t column = output % matrix->panel_columns;
    size_t index = (panel * matrix->inputs + input) * matrix->panel_columns + column;
    return matrix->panels + index * tensor_type_bytes(matrix->type);
}

struct load_thread {
    void *rows;
    struct error error;
};

/* One part of a matrix. */
struct load {
    const struct matrix *matrix;
    const struct tensor *tensor;
    enum matrix_layout layout;
    size_t first_output;
    struct load_thread *threads;
};

static void pack_input(const struct load *load, size_t input, const char *weights)
{
    const struct matrix *matrix = load->matrix;
    size_t element_bytes = tensor_type_bytes(matrix->type);
    size_t end = load->first_output + load->tensor->shape[1];

    for (size_t output = load->first_output; output < end;) {
        size_t count =
            size_min(matrix->panel_columns - output % matrix->panel_columns, end - output);
        memcpy(weight_at(matrix, input, output), weights, count * element_bytes);
        weights += count * element_bytes;
        output += count;
    }
}

static void pack_output(const struct load *load, size_t output, const void *weights)
{
    const struct matrix *matrix = load->matrix;
    void *column = weight_at(matrix, 0, load->first_output + output);

    for (size_t input = 0; input < matrix->inputs; input++) {
        if (matrix->type == TENSOR_F32) {
            ((float *)column)[input * matrix->panel_columns] = ((const float *)weights)[input];
        } else {
            ((uint16_t *)column)[input * matrix->panel_columns] =
                ((const uint16_t *)weights)[input];
        }
    }
}

static void load_rows(void *context, size_t task, size_t thread)
{
    const struct load *load = context;
    const struct tensor *tensor = load->tensor;
    struct load_thread *own = &load->threads[thread];

    size_t first = task * LOAD_ROWS;
    size_t count = size_min(LOAD_ROWS, tensor->shape[0] - first);
    size_t row_size = tensor->shape[1];
    size_t row_bytes = row_size * tensor_type_bytes(load->matrix->type);
    if (own->rows == NULL) {
        own->rows = memory_allocate(LOAD_ROWS, row_bytes);
    }

    bool ok =
        load->matrix->type == TENSOR_F32
            ? tensor_read_floats(tensor, first * row_size, count * row_size, own->rows, &own->error)
            : tensor_read(tensor, first * row_size, count * row_size, own->rows, &own->error);

    for (size_t row = 0; ok && row < count; row++) {
        const char *weights = (const char *)own->rows + row * row_bytes;
        if (load->layout == MATRIX_BY_INPUT) {
            pack_input(load, first + row, weights);
        } else {
            pack_output(load, first + row, weights);
        }
    }
}

static bool load_part(struct thread_pool *pool, struct load load, struct error *error)
{
    size_t thread_count = thread_pool_size(pool);
    load.threads = memory_allocate(thread_count, sizeof *load.threads);
    thread_pool_run(pool, size_divide_up(load.tensor->shape[0], LOAD_ROWS), load_rows, &load);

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

    matrix->type = source->type;
    matrix->inputs = source->inputs;
    matrix->outputs = source->outputs;
    matrix->panel_columns = cpu->multiplier.panel_columns;

    size_t count = matrix->inputs * size_round_up(matrix->outputs, matrix->panel_columns);
    matrix->panels = cpu_take(cpu, count * tensor_type_bytes(matrix->type), error);

    bool ok = matrix->panels != NULL;
    struct load load = {.matrix = matrix, .layout = source->layout};
    for (size_t part = 0; ok && part < source->part_count; part++) {
        load.tensor = source->parts[part];
        ok = load_part(cpu->threads, load, error);
        load.first_output += load.tensor->element_count / matrix->inputs;
    }
    return ok ? matrix : NULL;
}

/* A product cut into a grid of tasks: runs of panels by bands of rows. */
struct linear_grid {
    const struct cpu_backend *cpu;
    const struct linear *linear;
    enum ending ending;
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
            .type = matrix->type,
            .bias = bias != NULL ? bias + column : NULL,
            .rows = end_row - first_row,
            .depth = matrix->inputs,
            .columns = size_min(matrix->panel_columns, matrix->outputs - column),
            .ending = grid->ending,
        };
        grid->cpu->multiplier.multiply(grid->cpu, &product);
    }
}

void cpu_matrix_linear(struct backend *backend, const struct linear *linear, enum ending ending,
                       const struct activations *in, struct activations *out)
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
    const struct embedding *embedding;
    const struct activations *out;
};

static float read_weight(enum tensor_type type, const void *weights, size_t index)
{
    if (type == TENSOR_F32) {
        return ((const float *)weights)[index];
    }
    uint16_t bits = ((const uint16_t *)weights)[index];
    return type == TENSOR_BF16 ? half_widen_bf16(bits) : half_widen_f16(bits);
}

static void look_up_row(void *context, size_t row, size_t thread)
{
    (void)thread;
    const struct lookup *lookup = context;
    const struct embedding *embedding = lookup->embedding;
    const struct matrix *table = embedding->table;
    const struct pass_row *at = &lookup->pass->rows[row];

    size_t entry = embedding->by_position ? at->position : (size_t)at->token;
    assert(entry < table->outputs);

    const void *column = weight_at(table, 0, entry);
    float *out = lookup->out->data + row * lookup->out->stride;
    for (size_t i = 0; i < table->inputs; i++) {
        float value = embedding->scale * read_weight(table->type, column, i * table->panel_columns);
        out[i] = embedding->by_position ? out[i] + value : value;
    }
}

void cpu_matrix_embed(struct backend *backend, const struct embedding *embedding,
                      struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    assert(out->width == embedding->table->inputs);
    out->rows = cpu->pass->row_count;

    struct lookup lookup = {.pass = cpu->pass, .embedding = embedding, .out = out};
    thread_pool_run(cpu->threads, out->rows, look_up_row, &lookup);
}
