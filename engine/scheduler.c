#include "engine/scheduler.h"

#include <assert.h>

#include "base/bounds.h"

void scheduler_init(struct scheduler *scheduler, struct item_context context)
{
    *scheduler = (struct scheduler){.context = context};
    TAILQ_INIT(&scheduler->running);
    TAILQ_INIT(&scheduler->waiting);
}

void scheduler_add(struct scheduler *scheduler, struct running_item *item)
{
    TAILQ_INSERT_TAIL(&scheduler->waiting, item, in_queue);
    scheduler->item_count++;
}

static size_t lanes_of(const struct running_item *item)
{
    return item->demand.lanes[LANE_TARGET];
}

struct running_item *scheduler_next(const struct scheduler *scheduler, size_t slot,
                                    const struct running_item *item)
{
    struct running_item *next =
        item != NULL ? TAILQ_NEXT(item, in_queue) : TAILQ_FIRST(&scheduler->running);
    while (next != NULL && next->slot != slot) {
        next = TAILQ_NEXT(next, in_queue);
    }
    return next;
}

static void start_running(struct scheduler *scheduler, struct running_item *item, size_t slot)
{
    TAILQ_REMOVE(&scheduler->waiting, item, in_queue);
    TAILQ_INSERT_TAIL(&scheduler->running, item, in_queue);
    item->slot = slot;
    scheduler->running_lanes += lanes_of(item);
    scheduler->slot_lanes[slot] += lanes_of(item);
}

static void stop_running(struct scheduler *scheduler, struct running_item *item)
{
    TAILQ_REMOVE(&scheduler->running, item, in_queue);
    scheduler->running_lanes -= lanes_of(item);
    scheduler->slot_lanes[item->slot] -= lanes_of(item);
}

/* False when no running item is younger than this one. */
static bool preempt_for(struct scheduler *scheduler, const struct running_item *item)
{
    struct running_item *youngest = TAILQ_LAST(&scheduler->running, item_queue);
    if (youngest == item) {
        return false;
    }

    lane_set_evict(&youngest->lanes);
    stop_running(scheduler, youngest);
    TAILQ_INSERT_HEAD(&scheduler->waiting, youngest, in_queue);
    scheduler->preemptions++;
    youngest->preemptions++;
    return true;
}

static struct batch *batch_of(const struct running_item *item, const struct cached_lane *cached)
{
    return item->lanes.model_set[cached->lane.model]->batches[item->slot];
}

static bool needs_rows(const struct cached_lane *cached)
{
    return cached_lane_wanted(cached) > 0 && cached->served_by == NULL;
}

/* Gets a lane its blocks, and as much of its prefix as fits; false when blocks are short. */
static bool prepare_lane(struct scheduler *scheduler, struct running_item *item, size_t index)
{
    struct cached_lane *cached = item->lanes.lanes[index];
    struct batch *batch = batch_of(item, cached);
    batch_rejoin(batch, cached, item->lanes.lanes, index);

    size_t saved = batch_find_shared(batch, cached);
    if (!item->has_decoded && index == 0) {
        item->cached_tokens = size_max(item->cached_tokens, saved);
    }

    /* A lane that gets no row takes no block: by its turn, a sibling may hold its prefix. */
    if (cached->served_by != NULL || batch_is_full(batch)) {
        return true;
    }

    while (!cached_lane_reserve(cached)) {
        if (!preempt_for(scheduler, item)) {
            return false;
        }
    }
    batch_add_prefix(batch, cached);
    return true;
}

/* Outputs last for one step, so an item gets all that it wants or none. */
static bool can_serve(const struct running_item *item)
{
    for (size_t i = 0; i < item->lanes.count; i++) {
        const struct cached_lane *cached = item->lanes.lanes[i];
        if (needs_rows(cached) && !batch_has_prefix(cached)) {
            return false;
        }
    }

    for (enum lane_model model = 0; model < LANE_MODEL_COUNT; model++) {
        const struct loaded_model *loaded_model = item->lanes.model_set[model];
        if (loaded_model != NULL && lane_set_unserved(&item->lanes, loaded_model) >
                                        batch_output_room(loaded_model->batches[item->slot])) {
            return false;
        }
    }
    return true;
}

/* False when blocks are short. */
static bool plan_item(struct scheduler *scheduler, struct running_item *item)
{
    struct lane_set *set = &item->lanes;
    item->is_served = false;
    for (size_t i = 0; i < set->count; i++) {
        set->lanes[i]->served_by = NULL;
    }

    for (size_t i = 0; i < set->count; i++) {
        if (needs_rows(set->lanes[i]) && !prepare_lane(scheduler, item, i)) {
            if (item == TAILQ_FIRST(&scheduler->running)) {
                item_fail_for_memory(item, scheduler->context.model_set);
            }
            return false;
        }
    }

    item->is_served = can_serve(item);
    for (size_t i = 0; item->is_served && i < set->count; i++) {
        if (needs_rows(set->lanes[i])) {
            batch_serve(batch_of(item, set->lanes[i]), set->lanes[i]);
        }
    }
    return true;
}

/* Leaves a spare block for each running lane, or they would at once preempt the newcomer. */
static bool has_room_for(const struct scheduler *scheduler, const struct running_item *item,
                         size_t slot)
{
    const struct model_set *model_set = scheduler->context.model_set;
    size_t spare_bytes =
        scheduler->running_lanes * block_pool_block_bytes(model_set->all[JOB_TARGET_MODEL].pool);
    size_t held_bytes =
        model_set->budget.held_bytes + lane_set_disabled_sharing_bytes(&item->lanes);

    size_t slot_lanes = scheduler->slot_lanes[slot];
    bool fits_slot =
        slot_lanes == 0 || slot_lanes + lanes_of(item) <= model_set->batching.slot_lanes;

    return fits_slot &&
           scheduler->running_lanes + lanes_of(item) <= model_set->batching.max_lanes &&
           held_bytes + spare_bytes <= model_set->budget.limit_bytes;
}

static void admit(struct scheduler *scheduler, size_t slot)
{
    while (!TAILQ_EMPTY(&scheduler->waiting)) {
        struct running_item *item = TAILQ_FIRST(&scheduler->waiting);
        if (item->state == ITEM_NEW) {
            item_start(item, &scheduler->context);
        }

        bool has_failed = item->state == ITEM_FAILED;
        if (!has_failed && !TAILQ_EMPTY(&scheduler->running) &&
            !has_room_for(scheduler, item, slot)) {
            return;
        }

        start_running(scheduler, item, slot);

        /* One that is not served has filled the batch, or the cache. */
        if (!has_failed && !(plan_item(scheduler, item) && item->is_served)) {
            return;
        }
    }
}

/* Items that want only the other, smaller models go first, so that they rejoin the rest in the
 * target's next pass. False when that gives the step nothing to do. */
static bool plan_side_steps(struct scheduler *scheduler, size_t slot)
{
    bool any_failed = false;
    for (struct running_item *item = NULL;
         (item = scheduler_next(scheduler, slot, item)) != NULL;) {
        item->is_served = false;
        if (!lane_set_wants(&item->lanes, LANE_TARGET)) {
            plan_item(scheduler, item);
            any_failed |= item->state == ITEM_FAILED;
        }
    }
    return any_failed || model_set_have_rows(scheduler->context.model_set, slot);
}

void scheduler_plan(struct scheduler *scheduler, size_t slot)
{
    const struct model_set *model_set = scheduler->context.model_set;
    for (size_t i = 0; i < model_set->count; i++) {
        batch_clear(model_set->all[i].batches[slot]);
    }
    if (plan_side_steps(scheduler, slot)) {
        return;
    }

    size_t preemptions = scheduler->preemptions;
    bool all_served = true;
    for (struct running_item *item = NULL;
         (item = scheduler_next(scheduler, slot, item)) != NULL;) {
        all_served &= plan_item(scheduler, item) && item->is_served;
    }

    if (all_served && scheduler->preemptions == preemptions) {
        admit(scheduler, slot);
    }
}

static void destroy(struct scheduler *scheduler, struct running_item *item)
{
    item_destroy(item);
    scheduler->item_count--;

    /* An audit of the pools: with no item left, no block may be held. */
    assert(scheduler->item_count > 0 || scheduler->context.model_set->budget.held_bytes == 0);
}

void scheduler_retire(struct scheduler *scheduler, struct running_item *item)
{
    stop_running(scheduler, item);
    destroy(scheduler, item);
}

static void drop_waiting(struct scheduler *scheduler, struct running_item *item)
{
    TAILQ_REMOVE(&scheduler->waiting, item, in_queue);
    destroy(scheduler, item);
}

static struct running_item *find(const struct item_queue *queue, uint64_t tag)
{
    struct running_item *item = TAILQ_FIRST(queue);
    while (item != NULL && item->order.tag != tag) {
        item = TAILQ_NEXT(item, in_queue);
    }
    return item;
}

void scheduler_cancel(struct scheduler *scheduler, uint64_t tag)
{
    struct running_item *running = find(&scheduler->running, tag);
    if (running != NULL) {
        scheduler_retire(scheduler, running);
        return;
    }

    struct running_item *waiting = find(&scheduler->waiting, tag);
    if (waiting != NULL) {
        drop_waiting(scheduler, waiting);
    }
}

void scheduler_cancel_all(struct scheduler *scheduler)
{
    struct running_item *next = NULL;
    for (struct running_item *item = TAILQ_FIRST(&scheduler->running); item != NULL; item = next) {
        next = TAILQ_NEXT(item, in_queue);
        scheduler_retire(scheduler, item);
    }
    for (struct running_item *item = TAILQ_FIRST(&scheduler->waiting); item != NULL; item = next) {
        next = TAILQ_NEXT(item, in_queue);
        drop_waiting(scheduler, item);
    }
}

void scheduler_cancel_unstarted(struct scheduler *scheduler, struct range_set *tags)
{
    struct running_item *next = NULL;
    for (struct running_item *item = TAILQ_FIRST(&scheduler->waiting); item != NULL; item = next) {
        next = TAILQ_NEXT(item, in_queue);
        if (item->preemptions == 0) {
            range_set_add(tags, (struct range){item->order.tag, item->order.tag + 1});
            drop_waiting(scheduler, item);
        }
    }
}
