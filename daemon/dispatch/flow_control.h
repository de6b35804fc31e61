/* Back-pressure: one byte budget for the results of all workers and all jobs, from the moment that
 * they may be sent until they are committed. A transport's own limits cannot do this, since they
 * count messages for each peer.
 *
 * A worker sends results only against credit (see Flow in proto/wire.proto), so the caller can
 * always read its transport, however slow the disk. In each turn of its loop, it
 *
 *   - calls budget_report for every message that has a `flow`,
 *   - then sends a Credit for each budget_next_credit,
 *   - and asks for early commits while budget_is_short.
 *
 * Credit and held bytes together exceed the limit by at most one demand, so that a result of any
 * size gets through. The credit of a silent worker goes to others, and it may still use it if it
 * comes back. Nothing here does I/O. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "transport/transport.h"

struct credit {
    peer_id worker;
    uint64_t allowed_bytes;
};

struct budget;

struct budget *budget_create(uint64_t limit_bytes);

/* Accepts NULL. */
void budget_destroy(struct budget *budget);

void budget_report(struct budget *budget, peer_id worker, uint64_t sent_bytes,
                   uint64_t wanted_bytes);

/* Takes back the credit of a worker that has ended or fallen silent. Accepts a stranger. */
void budget_forget(struct budget *budget, peer_id worker);

/* Meets the oldest demand; false when there is none, or no room. `held_bytes` is the memory of the
 * results that have arrived and are not yet committed, in queues and stores alike. */
bool budget_next_credit(struct budget *budget, uint64_t held_bytes, struct credit *out);

/* Whether so much is held that workers wait, or soon will. */
bool budget_is_short(const struct budget *budget, uint64_t held_bytes);
