#include "engine/scheduler.h"

#include "base/bounds.h"
#include "engine/item_rows.h"

/* Preempts younger items, the youngest first, until the lane has its blocks. */
static bool reserve(struct scheduler *scheduler, struct running_item *item, size_t lane)
{
    struct item_queue *running = &scheduler->queues.running;
    while (!item_rows_reserve(item, lane)) {
        struct running_item *youngest = TAILQ_LAST(running, item_queue);
        if (youngest == item) {
            /* Rows that it has been given may hold snapshots, which the next step gives back. */
            if (item == TAILQ_FIRST(running) &&
                !model_set_has_rows(scheduler->context.model_set, item->slot)) {
                item_fail_for_memory(item);
            }
            return false;
        }
        item_queues_preempt(&scheduler->queues, youngest);
    }
    return true;
}

/* False when the item is not served, because a batch or the cache is full. */
static bool batch_item(struct scheduler *scheduler, struct running_item *item)
{
    item_rows_begin(item);

    /* Even if one lane gets no blocks, the later ones borrow before a window moves on. */
    bool has_blocks = true;
    for (size_t lane = 0; lane < item->lanes.count; lane++) {
        if (item_rows_share(item, lane) && has_blocks) {
            has_blocks = reserve(scheduler, item, lane);
            if (has_blocks) {
                item_rows_add_prefix(item, lane);
            }
        }
    }
    return has_blocks && item_rows_serve(item);
}

/* The item's states, and those that running lanes will need as they part from each other. */
static size_t count_state_bytes(const struct scheduler *scheduler, const struct running_item *item)
{
    size_t promised = scheduler->queues.running_state_bytes;
    size_t held = model_set_held_state_bytes(scheduler->context.model_set);
    return item->states.most_bytes + promised - size_min(promised, held);
}

static bool has_room(const struct scheduler *scheduler, const struct running_item *item,
                     size_t slot)
{
    const struct model_set *models = scheduler->context.model_set;
    size_t lanes = item->demand.lanes[LANE_TARGET];
    size_t running_lanes = scheduler->queues.running_lanes;
    size_t slot_lanes = scheduler->queues.slot_lanes[slot];

    /* Each running lane is left a spare block, or it would soon preempt the new item. */
    return (slot_lanes == 0 || slot_lanes + lanes <= models->batching.slot_lanes) &&
           running_lanes + lanes <= models->batching.max_lanes &&
           lane_set_fits(&item->lanes, running_lanes, count_state_bytes(scheduler, item));
}

/* Only a snapshot lets the next item skip a prefix that it has in common with this one. */
static void look_ahead(struct scheduler *scheduler, struct running_item *item)
{
    struct running_item *next = TAILQ_FIRST(&scheduler->queues.waiting);
    bool shares_prefixes = (scheduler->context.model_set->disabled_sharing & SHARING_PREFIXES) == 0;
    if (next == NULL || item->states.most_bytes == 0 || !shares_prefixes) {
        return;
    }

    if (next->state == ITEM_NEW) {
        item_start(next, &scheduler->context);
    }
    lane_set_expect(&item->lanes, &next->lanes);
}

/* Admits the first waiting item, and returns whether another may follow it. */
static bool admit_next(struct scheduler *scheduler, size_t slot)
{
    struct running_item *item = TAILQ_FIRST(&scheduler->queues.waiting);
    if (item->state == ITEM_NEW) {
        item_start(item, &scheduler->context);
    }

    /* A failed item is admitted only to be reported. */
    bool has_failed = item->state == ITEM_FAILED;
    if (!has_failed && !TAILQ_EMPTY(&scheduler->queues.running) &&
        !has_room(scheduler, item, slot)) {
        return false;
    }
    item_queues_admit(&scheduler->queues, item, slot);
    if (has_failed) {
        return true;
    }

    look_ahead(scheduler, item);
    return batch_item(scheduler, item);
}

void scheduler_plan(struct scheduler *scheduler, size_t slot)
{
    struct item_queues *queues = &scheduler->queues;
    struct running_item *item = NULL;
    model_set_clear_batches(scheduler->context.model_set, slot);

    for (item = item_queues_first(queues, slot); item != NULL; item = item_queues_next(item)) {
        item->is_served = false;
        lane_set_trim(&item->lanes);
    }

    /* Items that want only a smaller model, as while drafting, get a step to themselves, so that
     * they rejoin the others in the target's next pass. */
    bool any_failed = false;
    for (item = item_queues_first(queues, slot); item != NULL; item = item_queues_next(item)) {
        if (!lane_set_wants(&item->lanes, LANE_TARGET)) {
            batch_item(scheduler, item);
            any_failed |= item->state == ITEM_FAILED;
        }
    }
    if (any_failed || model_set_has_rows(scheduler->context.model_set, slot)) {
        return;
    }

    size_t preemptions = queues->preemptions;
    bool all_served = true;
    for (item = item_queues_first(queues, slot); item != NULL; item = item_queues_next(item)) {
        all_served &= batch_item(scheduler, item);
    }

    /* New items get only what the running ones leave over. */
    bool may_admit = all_served && queues->preemptions == preemptions;
    while (may_admit && !TAILQ_EMPTY(&queues->waiting)) {
        may_admit = admit_next(scheduler, slot);
    }
}
