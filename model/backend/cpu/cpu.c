#include "model/backend/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/exact.h"
#include "base/memory.h"
#include "model/backend/cpu/attend.h"
#include "model/backend/cpu/experts.h"
#include "model/backend/cpu/recurrent.h"
#include "model/backend/cpu/router.h"
#include "model/backend/cpu/state_store.h"
#include "model/backend/cpu/stored.h"
#include "model/backend/cpu/updates.h"

enum {
    NORM_ROWS_PER_TASK = 4,
};

static void close_cpu(struct backend *backend)
{
    struct cpu_backend *cpu = cpu_of(backend);
    for (size_t group = 0; group < CACHE_MAX_GROUPS; group++) {
        cpu_cache_close(cpu->caches[group]);
    }
    cpu_experts_close(cpu->experts);
    state_store_close(cpu->states);
    arena_free(&cpu->arena);
    if (cpu->multiplier.state != NULL) {
        cpu->multiplier.release(cpu->multiplier.state);
    }
    free(cpu);
}

static const float *load_vector(struct backend *backend, const float *values, size_t size,
                                struct error *error)
{
    float *vector = cpu_take(cpu_of(backend), size * sizeof *vector, error);
    return vector != NULL ? memcpy(vector, values, size * sizeof *vector) : NULL;
}

static bool allocate(struct backend *backend, size_t max_rows, size_t width,
                     struct activations *out, struct error *error)
{
    /* An odd number of cache lines, or a tile's rows would all fall into the same cache set. */
    size_t stride = (size_divide_up(width, CACHE_LINE_FLOATS) | 1) * CACHE_LINE_FLOATS;

    *out = (struct activations){.width = width, .stride = stride};
    out->data = cpu_take(cpu_of(backend), max_rows * stride * sizeof(float), error);
    return out->data != NULL;
}

static void begin(struct backend *backend, const struct pass *pass)
{
    struct cpu_backend *cpu = cpu_of(backend);
    cpu->pass = pass;
    cpu_cache_prepare(backend, pass);
    if (cpu->states != NULL) {
        state_store_find_chains(cpu->states, pass);
    }
}

struct rope_work {
    const struct pass *pass;
    const struct rotary *rotary;
    const struct activations *out;
};

static void fill_rope_row(void *context, size_t row, size_t thread)
{
    (void)thread;
    const struct rope_work *work = context;
    float *out = work->out->data + row * work->out->stride;
    size_t half = work->out->width / 2;

    const struct rotary *rotary = work->rotary;
    bool is_long = work->pass->rows[row].is_long && rotary->long_frequencies != NULL;
    const float *frequencies = is_long ? rotary->long_frequencies : rotary->frequencies;

    for (size_t i = 0; i < half; i++) {
        /* Rounded to a float, as it was in training. */
        float angle = (float)work->pass->rows[row].position * frequencies[i];
        out[i] = (float)exact_cos(angle) * rotary->scale;
        out[half + i] = (float)exact_sin(angle) * rotary->scale;
    }
}

static void rope_table(struct backend *backend, const struct rotary *rotary,
                       struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    out->rows = cpu->pass->row_count;

    struct rope_work work = {.pass = cpu->pass, .rotary = rotary, .out = out};
    thread_pool_run(cpu->threads, out->rows, fill_rope_row, &work);
}

struct normalisation {
    const struct cpu_kernels *kernels;
    const struct norm *norm;
    enum epilogue epilogue;
    const struct activations *in;
    const struct activations *out;
};

static void normalise_rows(void *context, size_t task, size_t thread)
{
    (void)thread;
    const struct normalisation *work = context;
    size_t end = size_min((task + 1) * NORM_ROWS_PER_TASK, work->in->rows);

    for (size_t row = task * NORM_ROWS_PER_TASK; row < end; row++) {
        work->kernels->normalise(work->norm, work->epilogue,
                                 work->in->data + row * work->in->stride,
                                 work->out->data + row * work->out->stride, work->in->width);
    }
}

static void normalise(struct backend *backend, const struct norm *norm, enum epilogue epilogue,
                      const struct activations *in, struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    out->rows = in->rows;

    struct normalisation work = {cpu->kernels, norm, epilogue, in, out};
    size_t task_count = size_divide_up(in->rows, NORM_ROWS_PER_TASK);
    thread_pool_run(cpu->threads, task_count, normalise_rows, &work);
}

struct rescaling {
    const struct cpu_kernels *kernels;
    const struct scaling *scaling;
    enum epilogue epilogue;
    const struct activations *in;
    const struct activations *out;
};

static void rescale_row(void *context, size_t row, size_t thread)
{
    (void)thread;
    const struct rescaling *work = context;
    const float *in = work->in->data + row * work->in->stride + work->scaling->first_column;
    work->kernels->rescale(work->scaling, work->epilogue, in,
                           work->out->data + row * work->out->stride, work->out->width);
}

static void rescale(struct backend *backend, const struct scaling *scaling, enum epilogue epilogue,
                    const struct activations *in, struct activations *out)
{
    const struct cpu_backend *cpu = cpu_of(backend);
    out->rows = in->rows;

    struct rescaling work = {cpu->kernels, scaling, epilogue, in, out};
    thread_pool_run(cpu->threads, in->rows, rescale_row, &work);
}

static void select_rows(struct backend *backend, enum row_selection selection,
                        const struct activations *in, struct activations *out)
{
    const struct pass *pass = cpu_of(backend)->pass;
    const uint32_t *chosen = selection == SELECT_OUTPUTS ? pass->outputs : pass->scored;
    out->rows = selection == SELECT_OUTPUTS ? pass->output_count : pass->scored_count;

    for (size_t row = 0; row < out->rows; row++) {
        memcpy(out->data + row * out->stride, in->data + chosen[row] * in->stride,
               in->width * sizeof(float));
    }
}

static const float *read_activations(struct backend *backend, const struct activations *activations)
{
    (void)backend;
    return activations->data;
}

static bool finish(struct backend *backend, size_t slot, struct error *error)
{
    (void)slot;
    (void)error;
    cpu_of(backend)->pass = NULL;
    return true;
}

static const struct backend_operations operations = {
    .close = close_cpu,
    .load_matrix = cpu_matrix_load,
    .load_vector = load_vector,
    .allocate = allocate,
    .open_cache = cpu_cache_open,
    .copy_block = cpu_cache_copy_block,
    .discard_block = cpu_cache_discard_block,
    .open_states = state_store_open,
    .discard_state = state_store_discard,
    .begin = begin,
    .embed = cpu_matrix_embed,
    .rope_table = rope_table,
    .rescale = rescale,
    .normalise = normalise,
    .linear = cpu_matrix_linear,
    .gated_linear = cpu_matrix_gated_linear,
    .attend = cpu_attend,
    .convolve = cpu_convolve,
    .delta_rule = cpu_delta_rule,
    .select = select_rows,
    .read = read_activations,
    .finish = finish,
    .load_matrices = cpu_experts_load_matrices,
    .route = cpu_router_route,
    .mix_experts = cpu_experts_mix,
    .load_low_rank = updates_load,
};

struct backend *cpu_open(const struct backend_options *options, struct cpu_multiplier multiplier,
                         const struct attention_kernels *attention)
{
    struct cpu_backend *cpu = memory_allocate(1, sizeof *cpu);
    cpu->backend.operations = &operations;
    cpu->kernels = cpu_kernels_for(options->isa);
    cpu->multiplier = multiplier;
    cpu->exact_multiplier = stored_multiplier(cpu->kernels);
    cpu->attention = attention;
    cpu->threads = options->threads;
    return &cpu->backend;
}
