/* The items that wait for a worker, and what has befallen those that were tried before.
 *
 * A crash seldom has an item to blame, and running items alone is slow. So the items of a crashed
 * worker first get another ordinary try. Those caught in a second crash become suspects, to be run
 * alone, and a suspect fails after two crashes of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/range_set.h"
#include "daemon/coordinator/number_map.h"

/* A waiting item is in exactly one of the three sets. Zero-initialised is empty. */
struct backlog {
    struct range_set ordinary;
    struct range_set suspects;  /* each to be run alone */
    struct range_set oversized; /* each for a worker with its `needed_bytes` */

    /* By item, for those that are unfinished, waiting or not. */
    struct number_map attempts; /* that came to nothing */
    struct number_map crashes;
    struct number_map needed_bytes; /* once a worker has found it too big */

    /* No item has ever needed less or more, which spares most searches. Both are 0 at first. */
    uint64_t least_needed_bytes;
    uint64_t most_needed_bytes;
};

void backlog_free(struct backlog *backlog);

/* Lets an item wait in the set that its past calls for. */
void backlog_add(struct backlog *backlog, uint64_t item);

/* Each of these counts an attempt. The last is true when the item has now crashed too many workers,
 * and must fail. */
void backlog_note_loss(struct backlog *backlog, uint64_t item);
void backlog_note_too_big(struct backlog *backlog, uint64_t item, uint64_t needed_bytes);
bool backlog_note_crash(struct backlog *backlog, uint64_t item);

/* Whether the item has neither been in a crash nor proved too big. */
bool backlog_is_harmless(const struct backlog *backlog, uint64_t item);

/* Finds the first oversized item that needs between `least_bytes` and `most_bytes`. */
bool backlog_find_oversized(const struct backlog *backlog, uint64_t least_bytes,
                            uint64_t most_bytes, uint64_t *item);

/* Forgets a finished item; true if it was waiting. */
bool backlog_forget(struct backlog *backlog, uint64_t item);
