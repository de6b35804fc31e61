#include "engine/station.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/host.h"
#include "base/memory.h"

enum {
    HOST_DEFAULT_LANES = 128,
    DEVICE_DEFAULT_LANES = 256 * PASS_SLOTS,

    /* Rows of a pass beyond its outputs: enough that prompts are bound by arithmetic. */
    HOST_PREFILL_ROWS = 512,
    DEVICE_PREFILL_ROWS = 4096,

    /* Whatever the batch size, one item may want this many outputs of a model at once. */
    MIN_OUTPUTS = 256,
    /* A backend's padding takes less than a megabyte and this fraction of a model. */
    PADDING_DIVISOR = 100,
};

struct batching stations_batching(size_t max_batch, bool is_on_device)
{
    size_t default_lanes = is_on_device ? DEVICE_DEFAULT_LANES : HOST_DEFAULT_LANES;
    size_t prefill_rows = is_on_device ? DEVICE_PREFILL_ROWS : HOST_PREFILL_ROWS;

    struct batching batching = {
        .max_lanes = max_batch > 0 ? max_batch : default_lanes,
        .slot_count = is_on_device ? PASS_SLOTS : 1,
    };
    batching.slot_lanes = size_divide_up(batching.max_lanes, batching.slot_count);
    batching.max_outputs = size_max(batching.slot_lanes, MIN_OUTPUTS);
    batching.max_rows = batching.max_outputs + prefill_rows;
    return batching;
}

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
    if (!stations->is_on_device && weight_bytes > memory_bytes) {
        return refuse_memory(weight_bytes, memory_bytes, error);
    }

    for (size_t i = 0; i < models->count; i++) {
        stations->all[i].model = model_load(models->models[i].checkpoint, options, error);
        if (stations->all[i].model == NULL) {
            return false;
        }
        stations->fixed_bytes += model_fixed_bytes(stations->all[i].model);
    }
    if (stations->fixed_bytes >= memory_bytes) {
        return refuse_memory(stations->fixed_bytes, memory_bytes, error);
    }

    stations->budget.limit_bytes = memory_bytes - stations->fixed_bytes;
    return true;
}

/* A device's caches cannot lend each other memory, so each gets the same number of blocks. */
static bool divide_device(struct stations *stations, struct error *error)
{
    size_t free_bytes = 0;
    if (!model_free_bytes(stations->all[JOB_TARGET_MODEL].model, &free_bytes, error)) {
        return false;
    }

    struct block_budget *budget = &stations->budget;
    for (size_t i = 0; i < stations->count; i++) {
        budget->set_bytes += model_shape(stations->all[i].model)->block_bytes;
    }
    budget->limit_bytes = size_min(budget->limit_bytes, free_bytes);

    return budget->limit_bytes >= budget->set_bytes ||
           error_set(error, ERROR_OUT_OF_MEMORY,
                     "the job's models take %zu MB of the device's memory, which leaves none for "
                     "the KV cache; free some, raise --memory or lower --max-batch",
                     size_divide_up(stations->fixed_bytes, MEGABYTE));
}

/* Each model's cache maps the whole budget. Half of the room is left for all other allocations. */
static void fit_address_space(struct stations *stations)
{
    struct block_budget *budget = &stations->budget;
    budget->limit_bytes =
        size_min(budget->limit_bytes, host_mappable_bytes() / 2 / stations->count);
}

static bool open_station(struct stations *stations, struct station *station, struct error *error)
{
    const struct batching *batching = &stations->batching;
    for (size_t slot = 0; slot < batching->slot_count; slot++) {
        station->batches[slot] =
            batch_create(slot, batching->max_rows, batching->max_outputs, stations->unshared);
    }

    station->pool = block_pool_create(station->model, &stations->budget, error);
    return station->pool != NULL;
}

struct stations *stations_load(const struct job_models *models,
                               const Sheaf__NumericsClass *numerics,
                               const struct engine_options *options, struct thread_pool *threads,
                               struct error *error)
{
    const struct backend_kind *kind = backend_find(numerics->backend, numerics->precision, error);
    if (kind == NULL) {
        return NULL;
    }

    struct stations *stations = memory_allocate(1, sizeof *stations);
    stations->all = memory_allocate(models->count, sizeof *stations->all);
    stations->count = models->count;
    stations->is_on_device = kind->is_device;
    stations->batching = stations_batching(options->max_batch, kind->is_device);
    stations->unshared = options->unshared;
    pthread_mutex_init(&stations->lock, NULL);

    struct model_options loading = {
        .backend = numerics->backend,
        .precision = numerics->precision,
        .host = {.isa = options->isa, .threads = threads, .device = options->device},
        .max_rows = stations->batching.max_rows,
        .max_outputs = stations->batching.max_outputs,
        .times = &stations->profile.operations,
    };
    bool is_uncapped = kind->is_device && options->is_memory_default;
    size_t memory_bytes = is_uncapped ? SIZE_MAX : options->memory_bytes;

    bool ok = load_models(stations, models, &loading, memory_bytes, error) &&
              (!kind->is_device || divide_device(stations, error));
    if (ok && !kind->is_device) {
        fit_address_space(stations);
    }
    for (size_t i = 0; ok && i < stations->count; i++) {
        ok = open_station(stations, &stations->all[i], error);
    }
    if (!ok) {
        stations_destroy(stations);
        return NULL;
    }
    return stations;
}

size_t stations_estimate_bytes(const struct job_models *models, struct batching batching)
{
    size_t total = 0;
    for (size_t i = 0; i < models->count; i++) {
        const struct model_shape *shape = &models->models[i].shape;
        size_t bytes = shape->weight_bytes + batching.max_rows * shape->bytes_per_row +
                       batching.max_outputs * shape->bytes_per_output;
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
        /* The model first, for a pass that is still in flight reads its batch. */
        struct station *station = &stations->all[i];
        model_destroy(station->model);
        block_pool_destroy(station->pool);
        for (size_t slot = 0; slot < PASS_SLOTS; slot++) {
            batch_destroy(station->batches[slot]);
        }
    }
    pthread_mutex_destroy(&stations->lock);
    free(stations->all);
    free(stations);
}

bool stations_have_rows(const struct stations *stations, size_t slot)
{
    for (size_t i = 0; i < stations->count; i++) {
        if (!batch_is_empty(stations->all[i].batches[slot])) {
            return true;
        }
    }
    return false;
}

void stations_submit(struct stations *stations, size_t slot)
{
    struct profile *profile = &stations->profile;
    profile->peak_cache_bytes =
        size_max(profile->peak_cache_bytes, stations->budget.resident_bytes);

    for (size_t i = 0; i < stations->count; i++) {
        struct station *station = &stations->all[i];
        if (batch_is_empty(station->batches[slot])) {
            continue;
        }

        const struct layout *layout = batch_lay_out(station->batches[slot]);
        profile->passes++;
        profile->rows += layout->pass.row_count;
        profile->scored_rows += layout->pass.scored_count;
        profile->shared_reads += layout->shared_reads;
        model_submit(station->model, &layout->pass);
    }
}

bool stations_await(struct stations *stations, size_t slot, struct error *error)
{
    stations->awaited_slot = slot;
    for (size_t i = 0; i < stations->count; i++) {
        struct station *station = &stations->all[i];
        if (!batch_is_empty(station->batches[slot]) &&
            !model_await(station->model, slot, &station->outputs, error)) {
            return false;
        }
    }
    return true;
}

const float *stations_read_row(struct stations *stations, const struct station *station, size_t row,
                               struct error *error)
{
    const float *logits = model_read_row(station->model, stations->awaited_slot, row, error);

    pthread_mutex_lock(&stations->lock);
    stations->profile.fetched_rows++;
    if (logits == NULL) {
        stations->read_error = *error;
    }
    pthread_mutex_unlock(&stations->lock);
    return logits;
}
