/* Which items run in the next step. It counts rows and blocks, and knows no method by name.
 *
 * Older items come first, and may take the blocks of younger ones, which then wait and are later
 * computed again from their tokens. So the oldest item always advances, or fails because it does
 * not fit alone, and nothing deadlocks.
 *
 * A running item belongs to one slot, and one slot is planned while the other's passes are in
 * flight. Passes take effect in order, so a block may be shared or reused as if they had finished,
 * and an item may be preempted or destroyed at any time. Not thread-safe. */
#pragma once

#include <stddef.h>

#include "base/range_set.h"
#include "engine/item.h"

struct scheduler {
    struct item_context context;

    struct item_queue running; /* oldest first; these hold blocks */
    struct item_queue waiting;
    size_t running_lanes;
    size_t slot_lanes[PASS_SLOTS];
    size_t item_count;
    size_t preemptions;
};

void scheduler_init(struct scheduler *scheduler, struct item_context context);

/* Takes the item over. */
void scheduler_add(struct scheduler *scheduler, struct running_item *item);

/* Fills a slot's batches. Afterwards its items may be served, or may have failed. */
void scheduler_plan(struct scheduler *scheduler, size_t slot);

/* The running item of a slot that comes after `item`, or with NULL its first; NULL at the end. */
struct running_item *scheduler_next(const struct scheduler *scheduler, size_t slot,
                                    const struct running_item *item);

/* Destroys a running item. Do not call it between a plan and the submission of its passes. */
void scheduler_retire(struct scheduler *scheduler, struct running_item *item);

/* Destroys the item with this tag, if there is one, or every item; likewise. */
void scheduler_cancel(struct scheduler *scheduler, uint64_t tag);
void scheduler_cancel_all(struct scheduler *scheduler);

/* Destroys the waiting items that were never preempted, and adds their tags to `tags`. */
void scheduler_cancel_unstarted(struct scheduler *scheduler, struct range_set *tags);
