/* Gathers leases, acknowledgements and withdrawals into few messages. A worker's leases travel
 * together so that its engine starts on all of them at once; acknowledgements and withdrawals,
 * so that they fit its queue. */
#pragma once

#include "base/range_set.h"
#include "transport/transport.h"
#include "wire.pb-c.h"

struct notice_list {
    struct notice *notices;
    size_t count;
    size_t capacity;
};

/* Fill in the first two, which it borrows, and zero the rest. */
struct outbox {
    struct transport *transport;
    const char *job_id;

    peer_id grantee;
    Sheaf__Lease **leases;
    size_t lease_count;
    size_t lease_capacity;
    size_t grant_bytes;

    struct notice_list acknowledgements;
    struct notice_list withdrawals;
};

/* It must have been flushed. */
void outbox_free(struct outbox *outbox);

/* Takes the shard. Leases that are added in a row for one worker share a message. */
void outbox_add_lease(struct outbox *outbox, peer_id worker, uint64_t lease, Sheaf__Shard *shard,
                      bool alone);

void outbox_add_acknowledgement(struct outbox *outbox, peer_id worker, uint64_t batch);
void outbox_add_withdrawal(struct outbox *outbox, peer_id worker, struct range items);

/* Sends everything. The protocol recovers from any message that the transport drops. */
void outbox_flush(struct outbox *outbox);
