/* Which items run in the next step. It counts rows and blocks, and knows no method by name.
 *
 * Older items come first, and may take the blocks of younger ones, which then wait and are later
 * computed again from their tokens. So the oldest item always advances, or fails because it does
 * not fit alone, and nothing deadlocks. Not thread-safe. */
#pragma once

#include <stddef.h>

#include "worker/engine/item.h"

struct scheduler {
    struct item_context context;
    size_t max_lanes;

    struct item_queue running; /* oldest first; these hold blocks */
    struct item_queue waiting;
    size_t running_lanes;
    size_t item_count;
    size_t preemptions;
};

void scheduler_init(struct scheduler *scheduler, struct item_context context, size_t max_lanes);

/* Takes the item over. */
void scheduler_add(struct scheduler *scheduler, struct item *item);

/* Fills the stations' batches. Afterwards a running item may be served, or may have failed. */
void scheduler_plan(struct scheduler *scheduler);

/* Destroys a running item. Call it only between a step's decoding and the next plan. */
void scheduler_retire(struct scheduler *scheduler, struct item *item);

/* Whether the item with this tag runs, or did so before it was preempted. */
bool scheduler_has_started(const struct scheduler *scheduler, uint64_t tag);

/* Destroys the item with this tag, if there is one, or every item; likewise between steps. */
void scheduler_cancel(struct scheduler *scheduler, uint64_t tag);
void scheduler_cancel_all(struct scheduler *scheduler);
