/* Which jobs the daemon has open at once. Each takes threads, descriptors and memory, so the places
 * are few. They go by priority, and then to each owner in turn. These are pure functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "daemon/service/state.h"

enum {
    PLACES_SERVED = 32,

    /* This also counts jobs that are unservable or outranked. Past it, one of them is set aside. */
    PLACES_OPEN = 2 * PLACES_SERVED,
};

struct open_job {
    const struct queue_entry *entry;
    bool is_unservable;      /* so it keeps no other job waiting */
    size_t earlier_siblings; /* servable, and of the same owner and shared priority */
};

/* Fills the position after the first `count`. */
void places_append(struct open_job *jobs, size_t count, const struct queue_entry *entry,
                   bool is_unservable);

/* How many of the open jobs come before one that waits. It gets a place below PLACES_SERVED. */
size_t places_count_ahead(const struct open_job *jobs, size_t count,
                          const struct queue_entry *entry);

/* The position of the first unservable job, or else of the last of those with most ahead of them.
 */
size_t places_find_weakest(const struct open_job *jobs, size_t count);
