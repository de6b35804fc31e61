#include "worker/engine/station.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    /* Rows of a pass beyond its outputs: enough that prompts are bound by arithmetic. */
    PREFILL_ROWS = 512,
    /* Whatever the batch size, one item may want this many outputs of a model at once. */
    MIN_OUTPUTS = 256,
    /* A backend's padding takes less than a megabyte and this fraction of a model. */
    PADDING_DIVISOR = 100,
};

static bool refuse_memory(size_t needed_bytes, size_t memory_bytes, struct error *error)
{
    return error_set(error, ERROR_OUT_OF_MEMORY,
                     "the job's models need at least %zu MB before any KV cache, and a worker may "
                     "use %zu MB; raise --memory or use fewer workers",
                     size_divide_up(needed_bytes, MEGABYTE), memory_bytes / MEGABYTE);
}

static bool load_models(struct stations *stations, const struct job_models *models,
                        const struct model_options *options, size_t memory_bytes,
                        struct error *error)
{
    /* Refused before loading too, or the kernel might end the process first. */
    size_t weight_bytes = 0;
    for (size_t i = 0; i < models->count; i++) {
        weight_bytes += models->models[i].shape.weight_bytes;
    }
    if (weight_bytes > memory_bytes) {
        return refuse_memory(weight_bytes, memory_bytes, error);
    }

    for (size_t i = 0; i < models->count; i++) {
        stations->all[i].model = model_load(models->models[i].checkpoint, options, error);
        if (stations->all[i].model == NULL) {
            return false;
        }
        stations->fixed_bytes += model_fixed_bytes(stations->all[i].model);
    }
    return stations->fixed_bytes < memory_bytes ||
           refuse_memory(stations->fixed_bytes, memory_bytes, error);
}

struct stations *stations_load(const struct job_models *models,
                               const Sheaf__NumericsClass *numerics,
                               const struct engine_options *options, struct thread_pool *threads,
                               struct error *error)
{
    struct stations *stations = memory_allocate(1, sizeof *stations);
    stations->all = memory_allocate(models->count, sizeof *stations->all);
    stations->count = models->count;
    stations->max_outputs = size_max(options->max_batch, MIN_OUTPUTS);
    pthread_mutex_init(&stations->blocks_lock, NULL);

    struct model_options loading = {
        .backend = numerics->backend,
        .precision = numerics->precision,
        .host = {.isa = options->isa, .threads = threads, .device = options->device},
        .max_rows = stations->max_outputs + PREFILL_ROWS,
        .max_outputs = stations->max_outputs,
        .times = &stations->profile.operations,
    };
    if (!load_models(stations, models, &loading, options->memory_bytes, error)) {
        goto failed;
    }

    stations->budget.limit_bytes = options->memory_bytes - stations->fixed_bytes;
    for (size_t i = 0; i < stations->count; i++) {
        struct station *station = &stations->all[i];
        station->batch = batch_create(loading.max_rows, loading.max_outputs, options->prefix_cache);
        station->pool = block_pool_create(station->model, &stations->budget, error);
        if (station->pool == NULL) {
            goto failed;
        }
    }
    return stations;

failed:
    stations_destroy(stations);
    return NULL;
}

size_t stations_estimate_bytes(const struct job_models *models, size_t max_batch)
{
    size_t outputs = size_max(max_batch, MIN_OUTPUTS);
    size_t total = 0;
    for (size_t i = 0; i < models->count; i++) {
        const struct model_shape *shape = &models->models[i].shape;
        size_t bytes = shape->weight_bytes + (outputs + PREFILL_ROWS) * shape->bytes_per_row +
                       outputs * shape->bytes_per_output;
        total += bytes + bytes / PADDING_DIVISOR + MEGABYTE;
    }
    return total;
}

void stations_destroy(struct stations *stations)
{
    if (stations == NULL) {
        return;
    }

    for (size_t i = 0; i < stations->count; i++) {
        batch_destroy(stations->all[i].batch);
        block_pool_destroy(stations->all[i].pool);
        model_destroy(stations->all[i].model);
    }
    pthread_mutex_destroy(&stations->blocks_lock);
    free(stations->all);
    free(stations);
}

bool stations_have_rows(const struct stations *stations)
{
    for (size_t i = 0; i < stations->count; i++) {
        if (batch_pass(stations->all[i].batch)->row_count > 0) {
            return true;
        }
    }
    return false;
}

bool stations_run(struct stations *stations, struct error *error)
{
    struct profile *profile = &stations->profile;
    profile->peak_cache_bytes =
        size_max(profile->peak_cache_bytes, stations->budget.resident_bytes);

    for (size_t i = 0; i < stations->count; i++) {
        struct station *station = &stations->all[i];
        const struct pass *pass = batch_pass(station->batch);
        if (pass->row_count == 0) {
            continue;
        }

        profile->passes++;
        profile->rows += pass->row_count;
        profile->scored_rows += pass->scored_count;
        model_submit(station->model, pass);
        if (!model_await(station->model, pass->slot, &station->outputs, error)) {
            return false;
        }
    }
    return true;
}
