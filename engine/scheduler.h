/* Decides which items run in the next step. It counts rows and blocks, and knows no method by name.
 *
 * Older items come first, and may take the blocks of younger ones, which then wait and are later
 * computed again from their tokens. So the oldest item always advances, or fails because it does
 * not fit alone, and nothing deadlocks.
 *
 * A running item belongs to one slot, and one slot is planned while the other's passes are in
 * flight. Passes take effect in order, so a block may be shared or reused as if they had finished.
 * Not thread-safe. */
#pragma once

#include "engine/item_queues.h"

struct scheduler {
    struct item_context context;
    struct item_queues queues;
};

/* Fills a slot's batches. Afterwards its items may be served, or may have failed. */
void scheduler_plan(struct scheduler *scheduler, size_t slot);
