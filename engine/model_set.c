#include "engine/model_set.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/host.h"
#include "base/memory.h"
#include "base/size_text.h"
#include "model/backend/registry.h"

enum {
    HOST_DEFAULT_LANES = 128,
    DEVICE_DEFAULT_LANES = 256 * PASS_SLOTS,

    /* Rows of a pass beyond its outputs: enough that prefill is bound by compute, not memory. */
    HOST_PREFILL_ROWS = 512,
    DEVICE_PREFILL_ROWS = 4096,

    /* Whatever the batch size, one item may want this many outputs of a model at once. */
    MIN_OUTPUTS = 256,
    /* A backend's padding takes less than a megabyte and this fraction of a model. */
    PADDING_DIVISOR = 100,
};

struct batching model_set_batching(size_t max_batch, bool is_on_device)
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

static bool refuse_memory(size_t needed_bytes, const struct engine_options *options,
                          struct error *error)
{
    return error_set(error, ERROR_OUT_OF_MEMORY,
                     "the job's models need at least %zu MB before any KV cache, and a worker may "
                     "use %s; raise --memory%s",
                     size_divide_up(needed_bytes, MEGABYTE),
                     size_text_format(options->memory_bytes).text,
                     options->is_memory_default
                         ? ", which by default is the worker's share of the available memory"
                         : "");
}

static bool load_models(struct model_set *set, const struct job_models *models,
                        const struct model_options *loading, const struct engine_options *options,
                        struct error *error)
{
    bool is_uncapped = set->is_on_device && options->is_memory_default;
    size_t memory_bytes = is_uncapped ? SIZE_MAX : options->memory_bytes;

    /* Refused before loading too, or the kernel might end the process first. */
    size_t weight_bytes = 0;
    for (size_t i = 0; i < models->distinct_count; i++) {
        weight_bytes += models->distinct[i]->shape.weight_bytes;
    }
    if (!set->is_on_device && weight_bytes > memory_bytes) {
        return refuse_memory(weight_bytes, options, error);
    }

    for (size_t i = 0; i < models->distinct_count; i++) {
        struct model_options own = *loading;
        own.adapters = models->distinct[i]->adapters;
        set->all[i].model = model_load(models->distinct[i]->checkpoint, &own, error);
        if (set->all[i].model == NULL) {
            return false;
        }
        set->all[i].pool_count = model_shape(set->all[i].model)->cache.group_count;
        set->fixed_bytes += model_fixed_bytes(set->all[i].model);
        set->fixed_bytes += thread_pool_size(loading->host.threads) *
                            model_shape(set->all[i].model)->bytes_per_thread;
    }
    if (set->fixed_bytes >= memory_bytes) {
        return refuse_memory(set->fixed_bytes, options, error);
    }

    set->budget.limit_bytes = memory_bytes - set->fixed_bytes;
    return true;
}

/* On a device, pools cannot lend each other memory, so each gets the same number of blocks. */
static bool divide_device(struct model_set *set, struct error *error)
{
    size_t free_bytes = 0;
    if (!model_free_bytes(set->all[JOB_TARGET_MODEL].model, &free_bytes, error)) {
        return false;
    }

    struct block_budget *budget = &set->budget;
    for (size_t i = 0; i < set->count; i++) {
        const struct cache_shape *cache = &model_shape(set->all[i].model)->cache;
        for (size_t group = 0; group < cache->group_count; group++) {
            budget->set_bytes += cache->groups[group].block_bytes;
        }
    }
    budget->limit_bytes = size_min(budget->limit_bytes, free_bytes);

    return budget->limit_bytes >= budget->set_bytes ||
           error_set(error, ERROR_OUT_OF_MEMORY,
                     "the job's models take %zu MB of the device's memory, which leaves none for "
                     "the KV cache; free some, raise --memory or lower --max-batch",
                     size_divide_up(set->fixed_bytes, MEGABYTE));
}

static bool is_recurrent(const struct loaded_model *loaded)
{
    return cache_shape_state_bytes(&model_shape(loaded->model)->cache) > 0;
}

/* Each pool maps the whole budget. Half of the room is left for all other allocations. */
static void fit_address_space(struct model_set *set)
{
    size_t pool_count = 0;
    for (size_t i = 0; i < set->count; i++) {
        pool_count += set->all[i].pool_count + is_recurrent(&set->all[i]);
    }

    struct block_budget *budget = &set->budget;
    budget->limit_bytes =
        size_min(budget->limit_bytes, host_mappable_bytes() / 2 / size_max(pool_count, 1));
}

static bool open_loaded_model(struct model_set *set, struct loaded_model *loaded,
                              struct error *error)
{
    const struct batching *batching = &set->batching;
    for (size_t slot = 0; slot < batching->slot_count; slot++) {
        loaded->batches[slot] =
            batch_create(slot, batching->max_rows, batching->max_outputs, set->disabled_sharing);
    }

    for (size_t group = 0; group < loaded->pool_count; group++) {
        loaded->pools[group] = block_pool_create(loaded->model, group, &set->budget, error);
        if (loaded->pools[group] == NULL) {
            return false;
        }
    }

    if (is_recurrent(loaded)) {
        loaded->states = block_pool_create(loaded->model, CACHE_STATE_GROUP, &set->budget, error);
        return loaded->states != NULL;
    }
    return true;
}

struct model_set *model_set_load(const struct job_models *models,
                                 const Sheaf__NumericsClass *numerics,
                                 const struct engine_options *options, struct thread_pool *threads,
                                 struct error *error)
{
    const struct backend_kind *kind = backend_find(numerics->backend, numerics->precision, error);
    if (kind == NULL) {
        return NULL;
    }

    struct model_set *set = memory_allocate(1, sizeof *set);
    set->all = memory_allocate(models->distinct_count, sizeof *set->all);
    set->count = models->distinct_count;
    set->is_on_device = kind->is_device;
    set->batching = model_set_batching(options->max_batch, kind->is_device);
    set->disabled_sharing = options->disabled_sharing;
    pthread_mutex_init(&set->lock, NULL);

    struct model_options loading = {
        .backend = numerics->backend,
        .precision = numerics->precision,
        .host = {.isa = options->isa, .threads = threads, .device = options->device},
        .max_rows = set->batching.max_rows,
        .max_outputs = set->batching.max_outputs,
        .times = &set->profile.operations,
    };

    bool ok = load_models(set, models, &loading, options, error) &&
              (!kind->is_device || divide_device(set, error));
    if (ok && !kind->is_device) {
        fit_address_space(set);
    }
    for (size_t i = 0; ok && i < set->count; i++) {
        ok = open_loaded_model(set, &set->all[i], error);
    }
    if (!ok) {
        model_set_destroy(set);
        return NULL;
    }
    return set;
}

size_t model_set_estimate_bytes(const struct job_models *models, struct batching batching,
                                size_t threads)
{
    size_t total = 0;
    for (size_t i = 0; i < models->distinct_count; i++) {
        const struct model_shape *shape = &models->distinct[i]->shape;
        size_t bytes = shape->weight_bytes + batching.max_rows * shape->bytes_per_row +
                       batching.max_outputs * shape->bytes_per_output +
                       threads * shape->bytes_per_thread;
        total += bytes + bytes / PADDING_DIVISOR + MEGABYTE;
    }
    return total;
}

void model_set_destroy(struct model_set *set)
{
    if (set == NULL) {
        return;
    }

    for (size_t i = 0; i < set->count; i++) {
        /* The model first, for a pass that is still in flight reads its batch. */
        struct loaded_model *loaded = &set->all[i];
        model_destroy(loaded->model);
        for (size_t group = 0; group < loaded->pool_count; group++) {
            block_pool_destroy(loaded->pools[group]);
        }
        block_pool_destroy(loaded->states);
        for (size_t slot = 0; slot < PASS_SLOTS; slot++) {
            batch_destroy(loaded->batches[slot]);
        }
    }
    pthread_mutex_destroy(&set->lock);
    free(set->all);
    free(set);
}

size_t model_set_held_state_bytes(const struct model_set *set)
{
    size_t bytes = 0;
    for (size_t i = 0; i < set->count; i++) {
        bytes += set->all[i].states != NULL ? block_pool_held_bytes(set->all[i].states) : 0;
    }
    return bytes;
}

void model_set_clear_batches(struct model_set *set, size_t slot)
{
    for (size_t i = 0; i < set->count; i++) {
        batch_clear(set->all[i].batches[slot]);
    }
}

bool model_set_has_rows(const struct model_set *set, size_t slot)
{
    for (size_t i = 0; i < set->count; i++) {
        if (!batch_is_empty(set->all[i].batches[slot])) {
            return true;
        }
    }
    return false;
}

void model_set_submit(struct model_set *set, size_t slot)
{
    struct profile *profile = &set->profile;
    profile->peak_cache_bytes = size_max(profile->peak_cache_bytes, set->budget.resident_bytes);

    for (size_t i = 0; i < set->count; i++) {
        struct loaded_model *loaded = &set->all[i];
        if (batch_is_empty(loaded->batches[slot])) {
            continue;
        }

        const struct layout *layout = batch_lay_out(loaded->batches[slot]);
        profile->passes++;
        profile->rows += layout->pass.row_count;
        profile->scored_rows += layout->pass.scored_count;
        profile->shared_reads += layout->shared_reads;
        model_submit(loaded->model, &layout->pass);
    }
}

bool model_set_await(struct model_set *set, size_t slot, struct error *error)
{
    set->awaited_slot = slot;
    for (size_t i = 0; i < set->count; i++) {
        struct loaded_model *loaded = &set->all[i];
        if (!batch_is_empty(loaded->batches[slot]) &&
            !model_await(loaded->model, slot, &loaded->outputs, error)) {
            return false;
        }
    }
    return true;
}

const float *model_set_read_row(struct model_set *set, const struct loaded_model *loaded,
                                size_t row, struct error *error)
{
    const float *logits = model_read_row(loaded->model, set->awaited_slot, row, error);

    pthread_mutex_lock(&set->lock);
    set->profile.fetched_rows++;
    if (logits == NULL) {
        set->read_error = *error;
    }
    pthread_mutex_unlock(&set->lock);
    return logits;
}
