/* Which waiting items a worker gets next.
 *
 * Neighbouring items often share a prefix, which each worker that gets one of them must compute. So
 * a worker's grants follow on from each other, through a stretch of many batches that the others
 * leave alone while they find anything else. Stretches shrink towards the end of the job. */
#pragma once

#include "daemon/coordinator/state.h"

enum {
    STRETCH_BATCHES = 16
};

/* Takes about `room` items, or fewer, out of the ordinary backlog, which must not be empty. `share`
 * is the worker's part of what is unfinished. A row of up to `most` items is not cut. */
struct range stretches_take(struct coordinator *self, struct member *member, uint64_t room,
                            uint64_t share, uint64_t most);
