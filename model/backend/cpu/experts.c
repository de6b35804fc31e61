/* All the experts of a layer take two loops of the thread pool.
 *
 * In the first, a task is one panel of one expert's gate and up, for a batch of that expert's rows.
 * A thread copies those rows together once, and keeps them for the following panels.
 *
 * In the second, a task owns a piece of the output, and takes it through the down of every expert
 * in turn. So the sums have one order, and no expert's whole output is ever stored. */
#include "model/backend/cpu/experts.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "model/backend/cpu/expert_plan.h"
#include "model/backend/cpu/matrix.h"
#include "model/backend/cpu/updates.h"

enum {
    /* Gathered rows have room for this many floats at least, as any multiplier's then fit. */
    LEAST_ROW_FLOATS = 64
};

enum expert_map {
    GATE,
    UP,
    DOWN,
};

/* One thread's scratch. */
struct expert_thread {
    _Alignas(CACHE_LINE_BYTES) float *gathered; /* [PRODUCT_MAX_ROWS][gathered_stride] */
    const void *prepared;                       /* the same, if the multiplier prepares rows */
    const struct expert_batch *batch;           /* whose rows those are */
    size_t last_task;
    float *results; /* [PRODUCT_MAX_ROWS][panel columns] */
};

struct cpu_experts {
    struct expert_plan plan;
    struct expert_thread *threads;
    size_t gathered_stride;
};

static bool widen_scratch(struct cpu_backend *cpu, size_t inputs, struct error *error)
{
    struct cpu_experts *state = cpu->experts;
    /* An odd number of cache lines, as in all activations. */
    size_t lines = size_divide_up(size_max(inputs, LEAST_ROW_FLOATS), CACHE_LINE_FLOATS) | 1;
    if (lines * CACHE_LINE_FLOATS <= state->gathered_stride) {
        return true;
    }

    size_t thread_count = thread_pool_size(cpu->threads);
    state->gathered_stride = lines * CACHE_LINE_FLOATS;
    state->threads = cpu_take(cpu, thread_count * sizeof *state->threads, error);

    size_t gathered_floats = PRODUCT_MAX_ROWS * state->gathered_stride;
    size_t floats = gathered_floats + PRODUCT_MAX_ROWS * cpu->multiplier.panel_columns;
    float *memory = cpu_take(cpu, thread_count * floats * sizeof(float), error);
    if (state->threads == NULL || memory == NULL) {
        return false;
    }

    for (size_t thread = 0; thread < thread_count; thread++) {
        state->threads[thread].gathered = memory + thread * floats;
        state->threads[thread].results = memory + thread * floats + gathered_floats;
    }
    return true;
}

bool cpu_experts_load_matrices(struct backend *backend, const struct matrix_source *sources,
                               size_t count, const struct matrix **out, struct error *error)
{
    struct cpu_backend *cpu = cpu_of(backend);
    if (cpu->experts == NULL) {
        cpu->experts = memory_allocate(1, sizeof *cpu->experts);
    }

    const struct matrix *matrices = cpu_matrix_load_all(cpu, sources, count, error);
    for (size_t i = 0; matrices != NULL && i < count; i++) {
        out[i] = &matrices[i];
    }
    return matrices != NULL && widen_scratch(cpu, sources->inputs, error);
}

void cpu_experts_close(struct cpu_experts *state)
{
    if (state != NULL) {
        expert_plan_free(&state->plan);
        free(state);
    }
}

static const struct adaptation *adaptations_of(const struct expert *expert, enum expert_map map)
{
    const struct linear *maps[] = {
        [GATE] = &expert->gate, [UP] = &expert->up, [DOWN] = &expert->down};
    return maps[map]->adaptations;
}

/* The adapters' coordinates, with a row for each choice, or NULL. The down's `in` has such rows
 * too. `row_count` is that of the operation. */
static const struct projection *project(const struct cpu_backend *cpu, enum expert_map map,
                                        const struct activations *in, size_t row_count)
{
    const struct expert_plan *plan = &cpu->experts->plan;
    struct projection *projection = updates_begin(cpu, map == UP ? 1 : 0, in->stride);
    if (projection == NULL) {
        return NULL;
    }

    for (size_t index = 0; index < plan->batch_count; index++) {
        const struct expert_batch *batch = &plan->batches[index];
        const struct adaptation *adaptations = adaptations_of(batch->expert, map);

        for (size_t choice = batch->first; choice < batch->first + batch->count; choice++) {
            size_t row = plan->rows[choice];
            updates_add_row(projection, updates_for_row(cpu, adaptations, row_count, row).update,
                            in->data + (map == DOWN ? choice : row) * in->stride);
        }
    }
    return updates_project(cpu, projection);
}

/* The first loop: inner = activation(in · gate) × (in · up), with a row for each choice. */
struct gating {
    const struct cpu_backend *cpu;
    const struct experts *experts;
    const struct activations *in;
    const void *prepared;             /* all the rows of `in` */
    const struct projection *of_gate; /* or NULL, like the next */
    const struct projection *of_up;
    size_t panel_count;
    size_t task_count;
};

static void gather_rows(const struct gating *work, const struct expert_batch *batch,
                        struct expert_thread *own)
{
    const struct cpu_experts *state = work->cpu->experts;
    const struct activations *in = work->in;
    const uint32_t *rows = state->plan.rows + batch->first;
    own->batch = batch;

    if (work->prepared != NULL) {
        own->prepared = work->cpu->multiplier.gather(work->prepared, rows, batch->count, in->width,
                                                     own->gathered);
        return;
    }
    for (size_t i = 0; i < batch->count; i++) {
        memcpy(own->gathered + i * state->gathered_stride, in->data + rows[i] * in->stride,
               in->width * sizeof(float));
    }
}

/* Experts have unequal loads, so a thread often takes over another's tasks, going backwards. After
 * its last task it has nothing to fetch, and so names the panel that it has. */
static const void *next_gate_panel(const struct gating *work, size_t task, size_t last_task)
{
    if (last_task == task + 1 && task > 0) {
        task--;
    } else if (!thread_pool_ends_share(work->cpu->threads, work->task_count, task)) {
        task++;
    }

    const struct expert_batch *batch = &work->cpu->experts->plan.batches[task / work->panel_count];
    const struct matrix *gate = batch->expert->gate.weights;
    return cpu_matrix_panel(gate, task % work->panel_count * gate->panel_columns);
}

static struct product gathered_product(const struct gating *work, const struct expert_thread *own,
                                       const struct linear *linear, size_t column)
{
    const struct activations *inner = work->experts->inner;
    struct product product = cpu_matrix_product(linear, column);
    product.in = own->gathered;
    product.in_stride = work->cpu->experts->gathered_stride;
    product.prepared = own->prepared;
    product.out = inner->data + own->batch->first * inner->stride + column;
    product.out_stride = inner->stride;
    product.rows = own->batch->count;
    return product;
}

static void gate_panel(void *context, size_t task, size_t thread)
{
    const struct gating *work = context;
    const struct cpu_backend *cpu = work->cpu;
    const struct expert_batch *batch = &cpu->experts->plan.batches[task / work->panel_count];
    struct expert_thread *own = &cpu->experts->threads[thread];
    if (own->batch != batch) {
        gather_rows(work, batch, own);
    }

    size_t column = task % work->panel_count * cpu->multiplier.panel_columns;
    struct product gate = gathered_product(work, own, &batch->expert->gate, column);
    struct product up = gathered_product(work, own, &batch->expert->up, column);
    gate.next_panel = up.panel;
    up.next_panel = next_gate_panel(work, task, own->last_task);
    own->last_task = task;

    bool is_clamped = work->experts->clamp.limit > 0;
    gate.epilogue = is_clamped ? EPILOGUE_STORE : work->experts->activation;
    up.epilogue = is_clamped ? EPILOGUE_STORE : EPILOGUE_MULTIPLY;
    if (is_clamped) {
        up.out = own->results;
        up.out_stride = cpu->multiplier.panel_columns;
    }

    updates_expand(cpu, work->of_gate, batch->first, column, thread, &gate);
    cpu->multiplier.multiply(cpu, &gate);
    updates_expand(cpu, work->of_up, batch->first, column, thread, &up);
    cpu->multiplier.multiply(cpu, &up);
    for (size_t row = 0; is_clamped && row < batch->count; row++) {
        cpu->kernels->clamped_swiglu(work->experts->clamp, gate.out + row * gate.out_stride,
                                     up.out + row * up.out_stride, gate.columns);
    }
}

static void gate_all(const struct cpu_backend *cpu, const struct experts *experts,
                     const struct activations *in)
{
    const struct matrix *gate = experts->all[0].gate.weights;
    assert(in->width == gate->inputs && experts->inner->width == gate->outputs);
    experts->inner->rows = cpu->experts->plan.choice_count;

    struct gating work = {cpu, experts, in, .prepared = NULL};
    work.of_gate = project(cpu, GATE, in, in->rows);
    work.of_up = project(cpu, UP, in, in->rows);
    work.panel_count = size_divide_up(gate->outputs, gate->panel_columns);
    work.task_count = cpu->experts->plan.batch_count * work.panel_count;
    if (cpu->multiplier.prepare != NULL) {
        work.prepared = cpu->multiplier.prepare(cpu, gate, in, 0);
    }

    for (size_t thread = 0; thread < thread_pool_size(cpu->threads); thread++) {
        cpu->experts->threads[thread].batch = NULL;
        cpu->experts->threads[thread].last_task = 0;
    }
    thread_pool_run(cpu->threads, work.task_count, gate_panel, &work);
}

/* The second loop: out += weight × (inner · down). Its tasks are bands of rows by stripes of
 * panels. */
struct summing {
    const struct cpu_backend *cpu;
    const struct activations *inner;
    const void *prepared;                /* all the rows of `inner` */
    const struct projection *projection; /* or NULL */
    const struct activations *out;
    enum epilogue epilogue;

    size_t panel_count;
    size_t stripe_count;
    size_t band_count;
};

static size_t stripe_start(const struct summing *work, size_t stripe)
{
    size_t panel = work->panel_count * stripe / work->stripe_count;
    return size_min(panel * work->cpu->multiplier.panel_columns, work->out->width);
}

/* The first panel that a thread meets after a batch of a task. */
static const void *next_down_panel(const struct summing *work, size_t task, size_t batch)
{
    const struct expert_plan *plan = &work->cpu->experts->plan;
    size_t task_count = work->band_count * work->stripe_count;
    if (batch + 1 < plan->batch_count) {
        batch++;
    } else if (!thread_pool_ends_share(work->cpu->threads, task_count, task)) {
        batch = 0;
        task++;
    }
    return cpu_matrix_panel(plan->batches[batch].expert->down.weights,
                            stripe_start(work, task % work->stripe_count));
}

static void add_panel(const struct summing *work, struct expert_batch batch, size_t column,
                      const void *next_panel, size_t thread)
{
    const struct cpu_backend *cpu = work->cpu;
    float *results = cpu->experts->threads[thread].results;
    struct product product = cpu_matrix_product(&batch.expert->down, column);
    product.in = work->inner->data + batch.first * work->inner->stride;
    product.in_stride = work->inner->stride;
    product.prepared = work->prepared;
    product.out = results;
    product.out_stride = cpu->multiplier.panel_columns;
    product.next_panel = next_panel;
    product.first_row = batch.first;
    product.rows = batch.count;
    product.epilogue = EPILOGUE_STORE;
    updates_expand(cpu, work->projection, batch.first, column, thread, &product);
    cpu->multiplier.multiply(cpu, &product);

    cpu->kernels->add_weighted(&(struct weighted_rows){
        .in = results,
        .in_stride = product.out_stride,
        .places = cpu->experts->plan.rows + batch.first,
        .weights = cpu->experts->plan.weights + batch.first,
        .out = work->out->data + column,
        .out_stride = work->out->stride,
        .rows = batch.count,
        .columns = product.columns,
    });
}

static void sum_piece(void *context, size_t task, size_t thread)
{
    const struct summing *work = context;
    const struct cpu_experts *state = work->cpu->experts;
    const struct activations *out = work->out;
    size_t panel_columns = work->cpu->multiplier.panel_columns;

    size_t band = task / work->stripe_count;
    size_t first_row = out->rows * band / work->band_count;
    size_t end_row = out->rows * (band + 1) / work->band_count;
    size_t start = stripe_start(work, task % work->stripe_count);
    size_t end = stripe_start(work, task % work->stripe_count + 1);

    for (size_t row = first_row; work->epilogue == EPILOGUE_STORE && row < end_row; row++) {
        memset(out->data + row * out->stride + start, 0, (end - start) * sizeof(float));
    }

    for (size_t index = 0; index < state->plan.batch_count; index++) {
        struct expert_batch batch =
            expert_plan_narrow(&state->plan, state->plan.batches[index], first_row, end_row);

        for (size_t column = start; batch.count > 0 && column < end; column += panel_columns) {
            const void *next =
                column + panel_columns < end
                    ? cpu_matrix_panel(batch.expert->down.weights, column + panel_columns)
                    : next_down_panel(work, task, index);
            add_panel(work, batch, column, next, thread);
        }
    }
}

/* Each stripe reads `inner` again, and each band the weights, so there are only as many as the
 * threads need. */
static void sum_all(const struct cpu_backend *cpu, const struct activations *inner,
                    enum epilogue epilogue, const struct activations *out)
{
    const struct expert_plan *plan = &cpu->experts->plan;
    size_t wanted_tasks = thread_pool_size(cpu->threads) * TASKS_PER_THREAD;
    size_t most_bands = size_max(plan->choice_count / plan->batch_count / BAND_MIN_ROWS, 1);

    struct summing work = {.cpu = cpu, .inner = inner, .out = out, .epilogue = epilogue};
    work.projection = project(cpu, DOWN, inner, out->rows);
    work.panel_count = size_divide_up(out->width, cpu->multiplier.panel_columns);
    work.stripe_count = size_min(work.panel_count, wanted_tasks);
    work.band_count = size_min(size_divide_up(wanted_tasks, work.stripe_count), most_bands);
    if (cpu->multiplier.prepare != NULL) {
        work.prepared = cpu->multiplier.prepare_each(cpu, plan->downs, inner, 1);
    }
    thread_pool_run(cpu->threads, work.band_count * work.stripe_count, sum_piece, &work);
}

void cpu_experts_mix(struct backend *backend, const struct experts *experts,
                     const struct activations *routes, enum epilogue epilogue,
                     const struct activations *in, struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    assert(routes->rows == in->rows && out->width == experts->all[0].down.weights->outputs);
    out->rows = in->rows;
    if (in->rows == 0) {
        return;
    }

    size_t band_inputs = cpu->multiplier.band_inputs;
    size_t for_cache =
        band_inputs > 0 ? size_max(band_inputs / in->width, BAND_MIN_ROWS) : SIZE_MAX;
    expert_plan_update(&cpu->experts->plan, experts, routes, size_min(for_cache, PRODUCT_MAX_ROWS));
    gate_all(cpu, experts, in);
    sum_all(cpu, experts->inner, epilogue, out);
}
