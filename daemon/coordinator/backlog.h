/* The items that wait for a worker, and what has befallen those that were tried before.
 *
 * A crash seldom has an item to blame, and running items alone is slow. So the items of a crashed
 * worker first get another ordinary try. Those caught in a second crash become suspects, to be run
 * alone, and a suspect fails after two crashes of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/range_set.h"

struct setback {
    uint64_t item;
    uint32_t attempts; /* that came to nothing */
    uint32_t crashes;
    uint64_t needed_bytes; /* 0 unless a worker found it too big */
};

/* A waiting item is in exactly one of the three sets. Zero-initialised is empty. */
struct backlog {
    struct range_set ordinary;
    struct range_set suspects;  /* each to be run alone */
    struct range_set oversized; /* each for a worker with its `needed_bytes` */

    struct setback *setbacks; /* of unfinished items, waiting or not, sorted by item */
    size_t setback_count;
    size_t setback_capacity;
};

void backlog_free(struct backlog *backlog);

/* All zero but for `item` when the item has had none. */
struct setback backlog_setback(const struct backlog *backlog, uint64_t item);

/* Takes back an item whose worker is gone, or never got it. */
void backlog_return(struct backlog *backlog, uint64_t item);

/* Takes back an item that needs more memory than its worker had. */
void backlog_return_oversized(struct backlog *backlog, uint64_t item, uint64_t needed_bytes);

/* Takes back an item whose worker crashed; true when it has now crashed too many, and must fail. */
bool backlog_return_crashed(struct backlog *backlog, uint64_t item);

/* Forgets a finished item; true if it was waiting. */
bool backlog_forget(struct backlog *backlog, uint64_t item);
