/* The scheduler's bookkeeping: which items wait, which run in which slot, and how many lanes those
 * have. The queues own their items. Not thread-safe.
 *
 * Passes take effect in order, so an item may be preempted or destroyed while one is in flight, but
 * not between the plan of its own pass and the submission. */
#pragma once

#include "base/range_set.h"
#include "engine/item.h"

TAILQ_HEAD(item_queue, running_item);

struct item_queues {
    struct item_queue running; /* oldest first; these hold blocks */
    struct item_queue waiting;
    size_t item_count;
    size_t running_lanes;
    size_t running_state_bytes; /* that they usually hold, once they share none */
    size_t slot_lanes[PASS_SLOTS];
    size_t preemptions;
    const struct block_budget *budget;
};

void item_queues_init(struct item_queues *queues, const struct block_budget *budget);
void item_queues_add(struct item_queues *queues, struct running_item *item);

/* A slot's running items, oldest first; NULL at the end. */
struct running_item *item_queues_first(const struct item_queues *queues, size_t slot);
struct running_item *item_queues_next(const struct running_item *item);

/* Makes a waiting item the youngest that runs. */
void item_queues_admit(struct item_queues *queues, struct running_item *item, size_t slot);

/* Takes a running item's blocks, and makes it the first to wait. */
void item_queues_preempt(struct item_queues *queues, struct running_item *item);

/* These destroy an item; the one with this tag, if there is one; and every item. */
void item_queues_remove(struct item_queues *queues, struct running_item *item);
void item_queues_cancel(struct item_queues *queues, uint64_t tag);
void item_queues_cancel_all(struct item_queues *queues);

/* Destroys the items that have never run, and adds their tags to `tags`. */
void item_queues_cancel_unstarted(struct item_queues *queues, struct range_set *tags);
