#include "model/backend/cpu/updates.h"

#include "model/backend/cpu/low_rank.h"

enum {
    /* Whole tiles on every instruction set, and few enough rows to stay in the cache. */
    RUN_MAX_ROWS = 24,
};

/* Consecutive rows with the same update, or with none. */
struct update_run {
    size_t first_row;
    size_t end_row;
    const struct low_rank *update;
    const float *in; /* of the first row */
};

struct projection {
    struct update_run *runs; /* [max rows] */
    size_t run_count;
    size_t in_stride;
    size_t strip_count; /* of the coordinates of the row that has the most */

    float *coordinates; /* [max rows][stride] */
    size_t stride;
};

/* The scratch of a backend that has adapters. */
struct cpu_updates {
    struct projection projections[PRODUCTS_AT_ONCE];
    size_t max_rows;
    float *addends; /* for each thread, [PRODUCT_MAX_ROWS][addend_stride] */
};

static size_t addend_stride(const struct cpu_backend *cpu)
{
    return size_max(cpu->multiplier.panel_columns, cpu->exact_multiplier.panel_columns);
}

static float *addend_of(const struct cpu_backend *cpu, size_t thread)
{
    return cpu->updates->addends + thread * PRODUCT_MAX_ROWS * addend_stride(cpu);
}

static bool open_scratch(struct cpu_backend *cpu, struct error *error)
{
    size_t floats = thread_pool_size(cpu->threads) * PRODUCT_MAX_ROWS * addend_stride(cpu);
    cpu->updates = cpu_take(cpu, sizeof *cpu->updates, error);
    if (cpu->updates == NULL) {
        return false;
    }

    cpu->updates->addends = cpu_take(cpu, floats * sizeof(float), error);
    return cpu->updates->addends != NULL;
}

static bool grow_scratch(struct cpu_backend *cpu, size_t max_rows, size_t width,
                         struct error *error)
{
    struct cpu_updates *updates = cpu->updates;
    if (max_rows <= updates->max_rows && width <= updates->projections[0].stride) {
        return true;
    }

    /* An odd number of cache lines, as in activations. */
    size_t lines = size_max(width, updates->projections[0].stride) / CACHE_LINE_FLOATS | 1;
    updates->max_rows = size_max(max_rows, updates->max_rows);

    for (size_t slot = 0; slot < PRODUCTS_AT_ONCE; slot++) {
        struct projection *projection = &updates->projections[slot];
        projection->stride = lines * CACHE_LINE_FLOATS;
        projection->runs = cpu_take(cpu, updates->max_rows * sizeof *projection->runs, error);
        projection->coordinates =
            cpu_take(cpu, updates->max_rows * projection->stride * sizeof(float), error);
        if (projection->runs == NULL || projection->coordinates == NULL) {
            return false;
        }
    }
    return true;
}

bool updates_load(struct backend *backend, const struct low_rank_source *source,
                  const struct low_rank **out, struct error *error)
{
    struct cpu_backend *cpu = cpu_of(backend);
    const struct low_rank *packed = low_rank_pack(cpu, source, error);
    for (size_t i = 0; packed != NULL && i < source->count; i++) {
        out[i] = &packed[i];
    }
    return packed != NULL && (cpu->updates != NULL || open_scratch(cpu, error)) &&
           grow_scratch(cpu, source->max_rows, packed->coordinate_count, error);
}

struct projection *updates_begin(const struct cpu_backend *cpu, size_t slot, size_t stride)
{
    if (cpu->updates == NULL) {
        return NULL;
    }

    struct projection *projection = &cpu->updates->projections[slot];
    projection->run_count = 0;
    projection->strip_count = 0;
    projection->in_stride = stride;
    return projection;
}

static bool continues_run(const struct update_run *run, size_t in_stride,
                          const struct low_rank *update, const float *in)
{
    size_t rows = run->end_row - run->first_row;
    return update == run->update &&
           (update == NULL || (rows < RUN_MAX_ROWS && in == run->in + rows * in_stride));
}

void updates_add_row(struct projection *projection, const struct low_rank *update, const float *in)
{
    size_t row = 0;
    if (projection->run_count > 0) {
        struct update_run *last = &projection->runs[projection->run_count - 1];
        if (continues_run(last, projection->in_stride, update, in)) {
            last->end_row++;
            return;
        }
        row = last->end_row;
    }

    projection->runs[projection->run_count++] = (struct update_run){row, row + 1, update, in};
    if (update != NULL) {
        projection->strip_count =
            size_max(projection->strip_count, update->coordinate_count / STRIP_COLUMNS);
    }
}

/* A task takes one run through one strip of `down`. */
struct projecting {
    const struct cpu_kernels *kernels;
    const struct projection *projection;
};

static void project_strip(void *context, size_t task, size_t thread)
{
    (void)thread;
    const struct projecting *work = context;
    const struct projection *projection = work->projection;
    const struct update_run *run = &projection->runs[task / projection->strip_count];
    const struct low_rank *update = run->update;

    size_t strip = task % projection->strip_count;
    size_t first = strip * STRIP_COLUMNS;
    if (update == NULL || first >= update->coordinate_count) {
        return;
    }

    struct strip_product product = {
        .in = run->in,
        .in_stride = projection->in_stride,
        .out = projection->coordinates + run->first_row * projection->stride + first,
        .out_stride = projection->stride,
        .weights = update->down + strip * update->inputs * low_rank_step_bytes(update),
        .type = update->type,
        .rows = run->end_row - run->first_row,
        .depth = update->inputs,
        .strip_count = 1,
    };
    work->kernels->multiply_strips(&product);

    for (size_t row = 0; row < product.rows; row++) {
        float *out = product.out + row * product.out_stride;
#pragma omp simd
        for (size_t i = 0; i < STRIP_COLUMNS; i++) {
            out[i] *= update->scales[first + i];
        }
    }
}

const struct projection *updates_project(const struct cpu_backend *cpu,
                                         const struct projection *projection)
{
    if (projection->strip_count == 0) {
        return NULL;
    }

    struct projecting work = {cpu->kernels, projection};
    thread_pool_run(cpu->threads, projection->run_count * projection->strip_count, project_strip,
                    &work);
    return projection;
}

/* Adding -0 changes no bit of any number, as adding 0 would change -0. */
static void add_nothing(const struct strip_product *product)
{
    for (size_t row = 0; row < product->rows; row++) {
        for (size_t i = 0; i < product->strip_count * STRIP_COLUMNS; i++) {
            product->out[row * product->out_stride + i] = -0.0F;
        }
    }
}

/* `whole` has all the coordinates of some rows, and room for its strips from `first_strip` on. */
static void expand_rows(const struct cpu_kernels *kernels, const struct low_rank *update,
                        size_t first_strip, const struct strip_product *whole)
{
    for (size_t i = 0; i < update->range_count; i++) {
        const struct strip_range *range = &update->ranges[i];
        size_t first = size_max(first_strip, range->first_strip);
        size_t end = size_min(first_strip + whole->strip_count, range->end_strip);
        if (first >= end) {
            continue;
        }

        size_t skipped_steps = (first - range->first_strip) * range->depth;
        struct strip_product part = *whole;
        part.in += range->first_coordinate;
        part.out += (first - first_strip) * STRIP_COLUMNS;
        part.weights = range->weights + skipped_steps * low_rank_step_bytes(update);
        part.type = update->type;
        part.depth = range->depth;
        part.strip_count = end - first;
        if (part.depth > 0) {
            kernels->multiply_strips(&part);
        } else {
            add_nothing(&part);
        }
    }
}

/* The index of the run that has this row. */
static size_t find_run(const struct projection *projection, size_t row)
{
    size_t low = 0;
    size_t high = projection->run_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (projection->runs[middle].end_row <= row) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void updates_expand(const struct cpu_backend *cpu, const struct projection *projection,
                    size_t first_row, size_t column, size_t thread, struct product *product)
{
    if (projection == NULL) {
        return;
    }

    float *addend = addend_of(cpu, thread);
    product->addend = addend;
    product->addend_stride = addend_stride(cpu);

    const struct update_run *run = &projection->runs[find_run(projection, first_row)];
    size_t end_row = first_row + product->rows;
    for (size_t first = first_row; first < end_row; first = (run++)->end_row) {
        struct strip_product whole = {
            .in = projection->coordinates + first * projection->stride,
            .in_stride = projection->stride,
            .out = addend + (first - first_row) * product->addend_stride,
            .out_stride = product->addend_stride,
            .rows = size_min(run->end_row, end_row) - first,
            .strip_count = size_divide_up(product->columns, STRIP_COLUMNS),
        };
        if (run->update != NULL) {
            expand_rows(cpu->kernels, run->update, column / STRIP_COLUMNS, &whole);
        } else {
            add_nothing(&whole);
        }
    }
}

void updates_add_to_entry(const struct cpu_backend *cpu, const struct low_rank *update,
                          size_t entry, size_t thread, float *values, size_t width)
{
    float *coordinates = addend_of(cpu, thread);
    low_rank_look_up(update, entry, coordinates);

    for (size_t first = 0; first < width; first += STRIP_COLUMNS) {
        float addend[STRIP_COLUMNS] = {0};
        struct strip_product strip = {
            .in = coordinates, .out = addend, .rows = 1, .strip_count = 1};
        expand_rows(cpu->kernels, update, first / STRIP_COLUMNS, &strip);
        for (size_t i = first; i < size_min(first + STRIP_COLUMNS, width); i++) {
            values[i] += addend[i - first];
        }
    }
}
