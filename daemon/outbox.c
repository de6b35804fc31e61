#include "daemon/outbox.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proto/wire.h"

enum {
    /* A grant is sent as soon as it is this large. */
    GRANT_BYTES = TRANSPORT_MESSAGE_BYTES / 8
};

struct receipt {
    peer_id worker;
    uint64_t batch;
};

struct outbox {
    struct transport *transport;
    const char *job_id;

    peer_id grantee;
    Sheaf__Grant grant;
    size_t lease_capacity;
    size_t grant_bytes;

    struct receipt *receipts;
    size_t receipt_count;
    size_t receipt_capacity;
};

struct outbox *outbox_create(struct transport *transport, const char *job_id)
{
    struct outbox *outbox = memory_allocate(1, sizeof *outbox);
    outbox->transport = transport;
    outbox->job_id = job_id;
    sheaf__grant__init(&outbox->grant);
    return outbox;
}

static void clear_grant(struct outbox *outbox)
{
    for (size_t i = 0; i < outbox->grant.n_leases; i++) {
        sheaf__lease__free_unpacked(outbox->grant.leases[i], NULL);
    }
    outbox->grant.n_leases = 0;
    outbox->grant_bytes = 0;
}

void outbox_destroy(struct outbox *outbox)
{
    clear_grant(outbox);
    free(outbox->grant.leases);
    free(outbox->receipts);
    free(outbox);
}

static void send_grant(struct outbox *outbox)
{
    if (outbox->grant.n_leases == 0) {
        return;
    }

    Sheaf__Envelope envelope = wire_envelope(outbox->job_id, SHEAF__ENVELOPE__BODY_GRANT);
    envelope.grant = &outbox->grant;
    wire_send(outbox->transport, outbox->grantee, &envelope);
    clear_grant(outbox);
}

void outbox_add_lease(struct outbox *outbox, peer_id worker, uint64_t lease, Sheaf__Shard *shard)
{
    if (worker != outbox->grantee || outbox->grant_bytes >= GRANT_BYTES) {
        send_grant(outbox);
    }

    Sheaf__Lease *entry = memory_allocate(1, sizeof *entry);
    sheaf__lease__init(entry);
    entry->has_id = true;
    entry->id = lease;
    entry->shard = shard;

    Sheaf__Grant *grant = &outbox->grant;
    grant->leases = memory_grow(grant->leases, &outbox->lease_capacity, grant->n_leases + 1,
                                sizeof(Sheaf__Lease *));
    grant->leases[grant->n_leases++] = entry;
    outbox->grantee = worker;
    outbox->grant_bytes += sheaf__lease__get_packed_size(entry);
}

void outbox_add_acknowledgement(struct outbox *outbox, peer_id worker, uint64_t batch)
{
    outbox->receipts = memory_grow(outbox->receipts, &outbox->receipt_capacity,
                                   outbox->receipt_count + 1, sizeof *outbox->receipts);
    outbox->receipts[outbox->receipt_count++] = (struct receipt){worker, batch};
}

static int compare_workers(const void *left, const void *right)
{
    const struct receipt *a = left;
    const struct receipt *b = right;
    return (a->worker > b->worker) - (a->worker < b->worker);
}

static void send_acknowledgements(struct outbox *outbox)
{
    size_t count = outbox->receipt_count;
    if (count == 0) {
        return;
    }
    qsort(outbox->receipts, count, sizeof *outbox->receipts, compare_workers);

    Sheaf__Acknowledgement body = SHEAF__ACKNOWLEDGEMENT__INIT;
    body.batches = memory_allocate(count, sizeof *body.batches);
    Sheaf__Envelope envelope = wire_envelope(outbox->job_id, SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT);
    envelope.acknowledgement = &body;

    for (size_t i = 0; i < count; i++) {
        const struct receipt *receipt = &outbox->receipts[i];
        body.batches[body.n_batches++] = receipt->batch;
        if (i + 1 == count || receipt[1].worker != receipt->worker) {
            wire_send(outbox->transport, receipt->worker, &envelope);
            body.n_batches = 0;
        }
    }

    free(body.batches);
    outbox->receipt_count = 0;
}

void outbox_flush(struct outbox *outbox)
{
    send_grant(outbox);
    send_acknowledgements(outbox);
}
