/* Which waiting items a worker gets next.
 *
 * Each worker is given a run of neighbouring items, its affinity range, so that shared prefixes
 * stay in its cache. Others take from that range only when nothing else waits. Ranges are many
 * batches long, and shrink towards the end of the job. */
#pragma once

#include "daemon/coordinator/state.h"

enum {
    AFFINITY_BATCHES = 16
};

/* Takes about `room` items, or fewer, out of the ordinary backlog, which must not be empty. `share`
 * is the worker's part of what is unfinished. A row of up to `most` items is not cut. */
struct range affinity_take(struct coordinator *self, struct lease_holder *holder, uint64_t room,
                           uint64_t share, uint64_t most);
