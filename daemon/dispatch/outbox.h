/* Gathers leases, acknowledgements and withdrawals into few messages. A worker's leases travel
 * together so that its engine starts on all of them at once; the others, so that they fit its
 * queue. */
#pragma once

#include <stdint.h>

#include "base/range_set.h"
#include "shard.pb-c.h"
#include "transport/transport.h"

struct outbox;

/* Borrows both. */
struct outbox *outbox_create(struct transport *transport, const char *job_id);

/* Drops what was not flushed. Accepts NULL. */
void outbox_destroy(struct outbox *outbox);

/* Takes the shard. Leases that are added in a row for one worker share a message. */
void outbox_add_lease(struct outbox *outbox, peer_id worker, uint64_t lease, Sheaf__Shard *shard,
                      bool alone);

void outbox_add_acknowledgement(struct outbox *outbox, peer_id worker, uint64_t batch);
void outbox_add_withdrawal(struct outbox *outbox, peer_id worker, struct range items);

/* Sends everything. What the transport drops, the protocol makes up for. */
void outbox_flush(struct outbox *outbox);
