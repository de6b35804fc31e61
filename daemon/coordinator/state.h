/* The coordinator's state, for its own files alone.
 *
 * Every unfinished item either waits in the backlog, or is leased to one worker, or to two towards
 * the end of the job. An event costs the same however many workers there are: all of them are
 * visited only on a crash and in a sweep, four times a second or when something has changed for
 * all of them. */
#pragma once

#include "base/memory.h"
#include "daemon/coordinator/backlog.h"
#include "daemon/coordinator/lease_table.h"
#include "daemon/coordinator/retrial.h"
#include "daemon/coordinator/slots.h"

struct pending_ack {
    peer_id worker;
    uint64_t batch;
};

struct commits {
    bool is_dirty; /* something awaits the next commit */
    bool is_wanted;
    bool is_under_way;
    uint64_t last_ms;

    /* The batches to acknowledge. The commit under way covers the first `covered_count`. */
    struct pending_ack *acks;
    size_t ack_count;
    size_t ack_capacity;
    size_t covered_count;
};

struct coordinator {
    struct coordinator_options options;
    struct backlog backlog;
    struct lease_table lease_table;
    struct commits commits;
    uint64_t item_count;
    uint64_t unfinished;
    uint64_t next_lease;

    uint64_t now_ms;    /* its own time, which leaves out its stalls */
    uint64_t caller_ms; /* the caller's time at the last event */

    bool needs_sweep;
    uint64_t sweep_ms;
    size_t most_sharers; /* the most workers that were ever serving or expected */

    /* Of the ready workers and of those still awaited, at the last sweep. Never 0. */
    uint64_t shared_capacity;
    uint64_t unready_ms;       /* when no worker was ready */
    struct range_set affinity; /* the holders' affinity ranges; some may be used up */

    /* The memory of the largest recent worker, and when one so large was last seen. */
    uint64_t largest_bytes;
    uint64_t largest_ms;
    uint64_t surveyed_bytes; /* as the last EVENT_SURVEY had it */

    /* The holders that may have room for more since the last tick. */
    peer_id *noted;
    size_t noted_count;
    size_t noted_capacity;

    struct slots slots;
    struct retrial retrial;
    struct range control;     /* an item that a worker has finished, or none */
    size_t fruitless_crashes; /* since a worker last finished an item */

    struct effect *effects;
    size_t effect_count;
    size_t effect_capacity;
    size_t effects_taken;
};

static inline void emit(struct coordinator *self, struct effect effect)
{
    self->effects =
        memory_grow(self->effects, &self->effect_capacity, self->effect_count + 1, sizeof effect);
    self->effects[self->effect_count++] = effect;
}
