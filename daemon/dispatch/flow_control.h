/* Back-pressure: one limit on the bytes of results from all workers and for all jobs, from the
 * moment that they may be sent until they are committed. A transport's own limits cannot do this,
 * since they count messages for each peer.
 *
 * A worker sends results only against credit (see Flow in proto/wire.proto), so the caller can
 * always read its transport, however slow the disk.
 *
 * Credit and held bytes together exceed the limit by at most one demand, so that a result of any
 * size gets through. The credit of a silent worker goes to others, and it may still use it if it
 * comes back. Nothing here does I/O. Not thread-safe. */
#pragma once

#include <sys/queue.h>

#include "transport/transport.h"

/* One worker's running totals. It must keep its address until it is closed. */
struct flow_account {
    peer_id worker;
    uint64_t sent_bytes;
    uint64_t allowed_bytes; /* never less than `sent_bytes` */
    uint64_t wanted_bytes;  /* not 0 while it is in the queue */
    TAILQ_ENTRY(flow_account) in_queue;
};

struct flow_control {
    uint64_t limit_bytes;
    uint64_t promised_bytes;
    TAILQ_HEAD(, flow_account) queue; /* those that await credit, oldest first */
};

void flow_control_init(struct flow_control *flow, uint64_t limit_bytes);

/* Takes in the Flow of a message. True if the worker has missed its credit, and needs it again. */
bool flow_control_report(struct flow_control *flow, struct flow_account *account,
                         uint64_t sent_bytes, uint64_t wanted_bytes);

/* Takes back the credit of a worker that has ended or fallen silent. */
void flow_control_close(struct flow_control *flow, struct flow_account *account);

/* Meets the oldest demand, and returns its account; NULL when there is none, or no room.
 * `held_bytes` is the memory of the results that have arrived and are not yet committed. */
const struct flow_account *flow_control_next_credit(struct flow_control *flow, uint64_t held_bytes);

/* Whether so much is held that workers wait, or soon will. Commits should then be made early. */
bool flow_control_is_short(const struct flow_control *flow, uint64_t held_bytes);
