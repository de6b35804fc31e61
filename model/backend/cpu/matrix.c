#include "model/backend/cpu/matrix.h"

#include <assert.h>

#include "base/bounds.h"
#include "model/backend/cpu/updates.h"

enum {
    /* No format pads its inputs to a larger multiple. */
    ROW_PADDING = 64,
};

static bool widen_scratch_rows(struct cpu_backend *cpu, size_t inputs, struct error *error)
{
    if (inputs > cpu->row_floats) {
        cpu->row_floats = size_round_up(inputs, ROW_PADDING);
        size_t floats = thread_pool_size(cpu->threads) * cpu->row_floats;
        cpu->rows = cpu_take(cpu, floats * sizeof(float), error);
    }
    return cpu->rows != NULL;
}

static bool allocate_sections(struct cpu_backend *cpu, const struct matrix_source *source,
                              struct matrix *matrix, struct error *error)
{
    size_t columns = matrix->panel_columns;
    struct matrix_section sections[MATRIX_MAX_PARTS];
    matrix->section_count = matrix->multiplier->format->divide(source, columns, sections);
    matrix->sections = cpu_take(cpu, matrix->section_count * sizeof *sections, error);

    bool ok = matrix->sections != NULL;
    for (size_t i = 0; ok && i < matrix->section_count; i++) {
        struct matrix_section section = sections[i];
        size_t count = size_divide_up(section.end_output, columns) - section.first_output / columns;
        section.panels = cpu_take(cpu, count * section.panel_bytes, error);
        matrix->sections[i] = section;
        ok = section.panels != NULL;
    }
    return ok;
}

const struct matrix *cpu_matrix_load_all(struct cpu_backend *cpu,
                                         const struct matrix_source *sources, size_t count,
                                         struct error *error)
{
    const struct cpu_multiplier *multiplier =
        sources->is_exact ? &cpu->exact_multiplier : &cpu->multiplier;
    struct matrix *matrices = cpu_take(cpu, count * sizeof *matrices, error);
    if (matrices == NULL || !widen_scratch_rows(cpu, sources->inputs, error)) {
        return NULL;
    }

    for (size_t i = 0; i < count; i++) {
        matrices[i] = (struct matrix){
            .inputs = sources[i].inputs,
            .outputs = sources[i].outputs,
            .multiplier = multiplier,
            .panel_columns = multiplier->panel_columns,
        };
        if (!allocate_sections(cpu, &sources[i], &matrices[i], error)) {
            return NULL;
        }
    }
    return multiplier->format->pack(cpu, sources, matrices, count, error) ? matrices : NULL;
}

const struct matrix *cpu_matrix_load(struct backend *backend, const struct matrix_source *source,
                                     struct error *error)
{
    return cpu_matrix_load_all(cpu_of(backend), source, 1, error);
}

struct linear_step {
    const struct linear *linear;
    enum epilogue epilogue;
    const void *prepared;
    const struct projection *projection; /* or NULL */
};

/* Products of one shape, cut into a grid of tasks: bands of rows by panels. A task takes its piece
 * of the output through all the steps, while that is in the processor's cache. */
struct linear_grid {
    const struct cpu_backend *cpu;
    const struct activations *in;
    struct activations *out;
    struct linear_step steps[PRODUCTS_AT_ONCE];
    size_t step_count;

    /* Where `in` lies among the rows of the operation. */
    size_t first_row;
    size_t total_rows;

    const struct cpu_multiplier *multiplier;
    size_t panel_count;
    size_t band_count;
};

/* Bands start at multiples of a matrix unit's rows. */
static size_t band_start(const struct linear_grid *grid, size_t band)
{
    size_t units = size_divide_up(grid->in->rows, BAND_MIN_ROWS);
    return size_min(units * band / grid->band_count * BAND_MIN_ROWS, grid->in->rows);
}

/* After its last task a thread has nothing to fetch, and so names the panel that it has. */
static const void *panel_after(const struct linear_grid *grid, size_t task, size_t step)
{
    if (step + 1 < grid->step_count) {
        step++;
    } else if (!thread_pool_ends_share(grid->cpu->threads, grid->band_count * grid->panel_count,
                                       task)) {
        step = 0;
        task++;
    }
    const struct matrix *matrix = grid->steps[step].linear->weights;
    return cpu_matrix_panel(matrix, task % grid->panel_count * matrix->panel_columns);
}

static void multiply_panel(void *context, size_t task, size_t thread)
{
    const struct linear_grid *grid = context;
    size_t start = task % grid->panel_count * grid->multiplier->panel_columns;
    size_t end = size_min(start + grid->multiplier->panel_columns, grid->out->width);
    size_t first_row = band_start(grid, task / grid->panel_count);
    size_t end_row = band_start(grid, task / grid->panel_count + 1);

    for (size_t step = 0; step < grid->step_count; step++) {
        for (size_t output = start; output < end;) {
            struct product product = cpu_matrix_product(grid->steps[step].linear, output);
            product.in = grid->in->data + first_row * grid->in->stride;
            product.in_stride = grid->in->stride;
            product.prepared = grid->steps[step].prepared;
            product.out = grid->out->data + first_row * grid->out->stride + start;
            product.out_stride = grid->out->stride;
            product.next_panel = panel_after(grid, task, step);
            product.first_row = first_row;
            product.rows = end_row - first_row;
            product.epilogue = grid->steps[step].epilogue;
            updates_expand(grid->cpu, grid->steps[step].projection, first_row, start, thread,
                           &product);
            grid->multiplier->multiply(grid->cpu, &product);
            output = start + product.columns;
        }
    }
}

/* Each band reads the weights again, so there are only as many as the kernel and threads need. */
static size_t count_bands(const struct linear_grid *grid)
{
    const struct activations *in = grid->in;
    size_t band_inputs = grid->multiplier->band_inputs;
    size_t for_cache = band_inputs > 0 ? size_divide_up(in->rows * in->width, band_inputs) : 0;
    size_t tasks = thread_pool_size(grid->cpu->threads) * TASKS_PER_THREAD;
    size_t wanted = size_max(for_cache, size_divide_up(tasks, grid->panel_count));

    return size_max(size_divide_up(in->rows, PRODUCT_MAX_ROWS),
                    size_min(wanted, in->rows / BAND_MIN_ROWS));
}

static const struct projection *project(const struct linear_grid *grid, size_t step)
{
    const struct activations *in = grid->in;
    const struct adaptation *adaptations = grid->steps[step].linear->adaptations;
    struct projection *projection = updates_begin(grid->cpu, step, in->stride);
    if (adaptations == NULL || projection == NULL) {
        return NULL;
    }

    for (size_t row = 0; row < in->rows; row++) {
        struct adaptation own =
            updates_for_row(grid->cpu, adaptations, grid->total_rows, grid->first_row + row);
        updates_add_row(projection, own.update, in->data + row * in->stride);
    }
    return updates_project(grid->cpu, projection);
}

static void run_grid(struct linear_grid *grid)
{
    const struct cpu_backend *cpu = grid->cpu;
    grid->multiplier = grid->steps[0].linear->weights->multiplier;
    grid->out->rows = grid->in->rows;

    for (size_t step = 0; step < grid->step_count; step++) {
        const struct matrix *matrix = grid->steps[step].linear->weights;
        assert(grid->in->width == matrix->inputs && grid->out->width == matrix->outputs);
        if (grid->multiplier->prepare != NULL) {
            grid->steps[step].prepared = grid->multiplier->prepare(cpu, matrix, grid->in, step);
        }
        grid->steps[step].projection = project(grid, step);
    }

    grid->panel_count = size_divide_up(grid->out->width, grid->multiplier->panel_columns);
    grid->band_count = count_bands(grid);
    thread_pool_run(cpu->threads, grid->band_count * grid->panel_count, multiply_panel, grid);
}

static struct activations some_rows(struct activations all, size_t first, size_t end)
{
    all.data += first * all.stride;
    all.rows = end - first;
    return all;
}

/* Rows whose adapter has weights of its own for the map are multiplied apart from the others. */
void cpu_matrix_linear(struct backend *backend, const struct linear *linear, enum epilogue epilogue,
                       const struct activations *in, struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    const struct adaptation *adaptations = linear->adaptations;
    out->rows = in->rows;

    for (size_t first = 0, end = 0; first < in->rows; first = end) {
        const struct matrix *own = updates_for_row(cpu, adaptations, in->rows, first).weights;
        while (end < in->rows && updates_for_row(cpu, adaptations, in->rows, end).weights == own) {
            end++;
        }

        struct linear used = *linear;
        used.weights = own != NULL ? own : linear->weights;
        struct activations some_in = some_rows(*in, first, end);
        struct activations some_out = some_rows(*out, first, end);
        assert(used.weights->outputs <= out->width);
        some_out.width = used.weights->outputs;

        struct linear_grid grid = {
            cpu, &some_in, &some_out, .step_count = 1, .first_row = first, .total_rows = in->rows};
        grid.steps[0] = (struct linear_step){.linear = &used, .epilogue = epilogue};
        run_grid(&grid);
    }
}

void cpu_matrix_gated_linear(struct backend *backend, const struct gated_linear *linear,
                             const struct activations *in, struct activations *out)
{
    struct linear_grid grid = {
        .cpu = cpu_of(backend), .in = in, .out = out, .step_count = 2, .total_rows = in->rows};
    grid.steps[0] = (struct linear_step){.linear = &linear->gate, .epilogue = linear->activation};
    grid.steps[1] = (struct linear_step){.linear = &linear->up, .epilogue = EPILOGUE_MULTIPLY};
    run_grid(&grid);
}

struct lookup {
    const struct cpu_backend *cpu;
    const struct embedding *embedding;
    const struct activations *out;
};

static void look_up_row(void *context, size_t row, size_t thread)
{
    const struct lookup *lookup = context;
    const struct embedding *embedding = lookup->embedding;
    const struct pass_row *at = &lookup->cpu->pass->rows[row];

    size_t entry = embedding->by_position ? at->position : (size_t)at->token;

    struct adaptation own =
        updates_for_row(lookup->cpu, embedding->adaptations, lookup->out->rows, row);
    const struct matrix *table = own.weights != NULL ? own.weights : embedding->table;
    assert(entry < table->outputs);

    float *weights = cpu_matrix_row(lookup->cpu, thread);
    table->multiplier->format->read_column(lookup->cpu, table, entry, weights);
    if (own.update != NULL) {
        updates_add_to_entry(lookup->cpu, own.update, entry, thread, weights, table->inputs);
    }

    float *out = lookup->out->data + row * lookup->out->stride;
    for (size_t i = 0; i < lookup->out->width; i++) {
        float value = embedding->scale * weights[i];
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
