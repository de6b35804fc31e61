#include "engine/item_queues.h"

#include <assert.h>

void item_queues_init(struct item_queues *queues, const struct block_budget *budget)
{
    *queues = (struct item_queues){.budget = budget};
    TAILQ_INIT(&queues->running);
    TAILQ_INIT(&queues->waiting);
}

void item_queues_add(struct item_queues *queues, struct running_item *item)
{
    TAILQ_INSERT_TAIL(&queues->waiting, item, in_queue);
    queues->item_count++;
}

static struct running_item *skip_to_slot(struct running_item *item, size_t slot)
{
    while (item != NULL && item->slot != slot) {
        item = TAILQ_NEXT(item, in_queue);
    }
    return item;
}

struct running_item *item_queues_first(const struct item_queues *queues, size_t slot)
{
    return skip_to_slot(TAILQ_FIRST(&queues->running), slot);
}

struct running_item *item_queues_next(const struct running_item *item)
{
    return skip_to_slot(TAILQ_NEXT(item, in_queue), item->slot);
}

static void unlink_item(struct item_queues *queues, struct running_item *item)
{
    struct item_queue *queue = item->is_admitted ? &queues->running : &queues->waiting;
    TAILQ_REMOVE(queue, item, in_queue);

    if (item->is_admitted) {
        queues->running_lanes -= item->demand.lanes[LANE_TARGET];
        queues->running_state_bytes -= item->states.usual_bytes;
        queues->slot_lanes[item->slot] -= item->demand.lanes[LANE_TARGET];
        item->is_admitted = false;
    }
}

void item_queues_admit(struct item_queues *queues, struct running_item *item, size_t slot)
{
    unlink_item(queues, item);
    TAILQ_INSERT_TAIL(&queues->running, item, in_queue);
    item->is_admitted = true;
    item->slot = slot;
    queues->running_lanes += item->demand.lanes[LANE_TARGET];
    queues->running_state_bytes += item->states.usual_bytes;
    queues->slot_lanes[slot] += item->demand.lanes[LANE_TARGET];
}

void item_queues_preempt(struct item_queues *queues, struct running_item *item)
{
    lane_set_evict(&item->lanes);
    unlink_item(queues, item);
    TAILQ_INSERT_HEAD(&queues->waiting, item, in_queue);
    queues->preemptions++;
    item->preemptions++;
}

void item_queues_remove(struct item_queues *queues, struct running_item *item)
{
    unlink_item(queues, item);
    item_destroy(item);
    queues->item_count--;

    /* A block that is still held after the last item has leaked. */
    assert(queues->item_count > 0 || queues->budget->held_bytes == 0);
}

static struct running_item *find(const struct item_queue *queue, uint64_t tag)
{
    struct running_item *item = TAILQ_FIRST(queue);
    while (item != NULL && item->submitted.tag != tag) {
        item = TAILQ_NEXT(item, in_queue);
    }
    return item;
}

void item_queues_cancel(struct item_queues *queues, uint64_t tag)
{
    struct running_item *running = find(&queues->running, tag);
    struct running_item *item = running != NULL ? running : find(&queues->waiting, tag);
    if (item != NULL) {
        item_queues_remove(queues, item);
    }
}

void item_queues_cancel_all(struct item_queues *queues)
{
    while (queues->item_count > 0) {
        struct running_item *running = TAILQ_FIRST(&queues->running);
        item_queues_remove(queues, running != NULL ? running : TAILQ_FIRST(&queues->waiting));
    }
}

void item_queues_cancel_unstarted(struct item_queues *queues, struct range_set *tags)
{
    struct running_item *next = NULL;
    for (struct running_item *item = TAILQ_FIRST(&queues->waiting); item != NULL; item = next) {
        next = TAILQ_NEXT(item, in_queue);
        if (item->preemptions == 0) {
            range_set_add(tags, (struct range){item->submitted.tag, item->submitted.tag + 1});
            item_queues_remove(queues, item);
        }
    }
}
