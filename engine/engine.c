/* A step is schedule, forward, decode, report. On a device, the passes that one step starts are
 * decoded by the next, after it has started its own in the other slot. */
#include "engine/engine.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "engine/outcome.h"
#include "engine/scheduler.h"
#include "model/backend/registry.h"

struct engine {
    struct job_plan *plan;
    struct job_models *models;
    struct thread_pool *threads;
    struct model_set *model_set;
    struct variant_context *variants;
    struct scheduler scheduler;
    size_t slot; /* that the next step plans */

    struct workspace **workspaces; /* one per thread */
    size_t workspace_count;

    /* The items that decode in this step. */
    struct running_item **served;
    size_t served_capacity;
};

static void create_workspaces(struct engine *engine, enum isa isa)
{
    size_t vocabulary_size = 0;
    for (size_t i = 0; i < engine->models->distinct_count; i++) {
        vocabulary_size =
            size_max(vocabulary_size, engine->models->distinct[i]->shape.vocabulary_size);
    }

    engine->workspace_count = thread_pool_size(engine->threads);
    engine->workspaces = memory_allocate(engine->workspace_count, sizeof(struct workspace *));
    for (size_t i = 0; i < engine->workspace_count; i++) {
        engine->workspaces[i] = workspace_create(vocabulary_size, isa);
    }
}

static bool load(struct engine *engine, const Sheaf__JobHeader *header,
                 const struct engine_options *options, struct error *error)
{
    engine->plan = job_plan_create(header, error);
    if (engine->plan == NULL || !job_plan_load_plugin(engine->plan, options->plugin_place, error)) {
        return false;
    }

    engine->models = job_models_open(header, NULL, error);
    if (engine->models == NULL) {
        return false;
    }

    engine->threads = thread_pool_create(options->threads, error);
    if (engine->threads == NULL) {
        return false;
    }

    engine->model_set =
        model_set_load(engine->models, header->seal->numerics, options, engine->threads, error);
    return engine->model_set != NULL;
}

struct engine *engine_open(const Sheaf__JobHeader *header, const struct engine_options *options,
                           struct error *error)
{
    struct engine *engine = memory_allocate(1, sizeof *engine);
    if (!load(engine, header, options, error)) {
        engine_close(engine);
        return NULL;
    }

    engine->variants = variant_contexts_create(engine->models);
    engine->scheduler.context =
        (struct item_context){engine->plan, engine->variants, engine->model_set};
    item_queues_init(&engine->scheduler.queues, &engine->model_set->budget);
    create_workspaces(engine, options->isa);
    return engine;
}

void engine_close(struct engine *engine)
{
    if (engine == NULL) {
        return;
    }

    item_queues_cancel_all(&engine->scheduler.queues);
    for (size_t i = 0; i < engine->workspace_count; i++) {
        workspace_destroy(engine->workspaces[i]);
    }
    free(engine->workspaces);
    free(engine->served);

    variant_contexts_free(engine->variants);
    model_set_destroy(engine->model_set);
    thread_pool_destroy(engine->threads);
    job_models_close(engine->models);
    job_plan_free(engine->plan);
    free(engine);
}

const struct job_models *engine_models(const struct engine *engine, uint32_t point_id)
{
    return job_models_variant(engine->models, job_plan_variant(engine->plan, point_id));
}

void engine_submit(struct engine *engine, const struct engine_item *item)
{
    /* The item keeps a copy of its row, in which it needs no other point's prompt. */
    Sheaf__Row row = *item->row;
    if (item->point_id < job_plan_point_count(engine->plan)) {
        row = job_plan_lone_row(engine->plan, item->point_id, item->row);
    }

    struct engine_item own = *item;
    own.row = &row;
    item_queues_add(&engine->scheduler.queues, item_create(&own));
}

void engine_cancel(struct engine *engine, uint64_t tag)
{
    item_queues_cancel(&engine->scheduler.queues, tag);
}

void engine_cancel_unstarted(struct engine *engine, struct range_set *tags)
{
    item_queues_cancel_unstarted(&engine->scheduler.queues, tags);
}

size_t engine_item_count(const struct engine *engine)
{
    return engine->scheduler.queues.item_count;
}

size_t engine_capacity(const struct engine *engine)
{
    return engine->model_set->batching.max_lanes;
}

size_t engine_expected_capacity(const Sheaf__JobHeader *header,
                                const struct engine_options *options)
{
    const Sheaf__NumericsClass *numerics = header->seal->numerics;
    struct error ignored;
    const struct backend_kind *kind =
        backend_find(numerics->backend, numerics->precision, &ignored);
    return model_set_batching(options->max_batch, kind != NULL && kind->is_device).max_lanes;
}

size_t engine_memory_bytes(const struct engine *engine)
{
    return engine->model_set->fixed_bytes + engine->model_set->budget.limit_bytes;
}

static void decode_item(void *context, size_t index, size_t thread)
{
    struct engine *engine = context;
    item_advance(engine->served[index], engine->workspaces[thread]);
}

/* If a row of logits cannot be read from a device, the engine fails, and not only that item. */
static bool decode(struct engine *engine, size_t slot, struct error *error)
{
    const struct item_queues *queues = &engine->scheduler.queues;
    engine->served = memory_grow(engine->served, &engine->served_capacity, queues->item_count,
                                 sizeof(struct running_item *));

    size_t count = 0;
    for (struct running_item *item = item_queues_first(queues, slot); item != NULL;
         item = item_queues_next(item)) {
        if (item->is_served) {
            item->lanes.host.busy_lanes = queues->slot_lanes[slot];
            engine->served[count++] = item;
        }
    }
    thread_pool_run(engine->threads, count, decode_item, engine);

    if (engine->model_set->read_error.code != ERROR_NONE) {
        *error = engine->model_set->read_error;
        return false;
    }
    return true;
}

static void report(struct engine *engine, const struct engine_listener *listener)
{
    struct running_item *next = NULL;
    for (struct running_item *item = TAILQ_FIRST(&engine->scheduler.queues.running); item != NULL;
         item = next) {
        next = TAILQ_NEXT(item, in_queue);
        if (item_has_ended(item)) {
            outcome_report(item, item->models, listener);
            item_queues_remove(&engine->scheduler.queues, item);
        }
    }
}

bool engine_step(struct engine *engine, const struct engine_listener *listener, struct error *error)
{
    struct model_set *model_set = engine->model_set;
    struct profile *profile = &model_set->profile;
    profile_start_lap(profile);

    scheduler_plan(&engine->scheduler, engine->slot);
    profile_end_lap(profile, PHASE_SCHEDULING);

    model_set_submit(model_set, engine->slot);
    profile_end_lap(profile, PHASE_FORWARD);

    engine->slot = (engine->slot + 1) % model_set->batching.slot_count;
    if (!model_set_await(model_set, engine->slot, error)) {
        return false;
    }
    profile_end_lap(profile, PHASE_WAITING);

    if (!decode(engine, engine->slot, error)) {
        return false;
    }
    profile_end_lap(profile, PHASE_SAMPLING);

    report(engine, listener);
    profile_end_lap(profile, PHASE_REPORTING);
    return true;
}

const struct profile *engine_profile(const struct engine *engine)
{
    return &engine->model_set->profile;
}
