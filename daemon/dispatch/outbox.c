#include "daemon/dispatch/outbox.h"

#include <stdlib.h>

#include "base/memory.h"
#include "transport/wire.h"

enum {
    /* A grant is sent as soon as it is this large. */
    GRANT_BYTES = TRANSPORT_MESSAGE_BYTES / 8
};

/* A batch or an item to tell a worker of. */
struct notice {
    peer_id worker;
    uint64_t number;
};

void outbox_free(struct outbox *outbox)
{
    free(outbox->leases);
    free(outbox->acknowledgements.notices);
    free(outbox->withdrawals.notices);
}

static void send_grant(struct outbox *outbox)
{
    if (outbox->lease_count == 0) {
        return;
    }

    Sheaf__Grant grant = SHEAF__GRANT__INIT;
    grant.leases = outbox->leases;
    grant.n_leases = outbox->lease_count;
    Sheaf__Envelope envelope = wire_envelope(outbox->job_id, SHEAF__ENVELOPE__BODY_GRANT);
    envelope.grant = &grant;
    wire_send(outbox->transport, outbox->grantee, &envelope);

    while (outbox->lease_count > 0) {
        sheaf__lease__free_unpacked(outbox->leases[--outbox->lease_count], NULL);
    }
    outbox->grant_bytes = 0;
}

void outbox_add_lease(struct outbox *outbox, peer_id worker, uint64_t lease, Sheaf__Shard *shard,
                      bool alone)
{
    if (worker != outbox->grantee || outbox->grant_bytes >= GRANT_BYTES) {
        send_grant(outbox);
    }

    Sheaf__Lease *entry = memory_allocate(1, sizeof *entry);
    sheaf__lease__init(entry);
    entry->has_id = true;
    entry->id = lease;
    entry->shard = shard;
    entry->has_alone = entry->alone = alone;

    outbox->leases = memory_grow(outbox->leases, &outbox->lease_capacity, outbox->lease_count + 1,
                                 sizeof(Sheaf__Lease *));
    outbox->leases[outbox->lease_count++] = entry;
    outbox->grantee = worker;
    outbox->grant_bytes += sheaf__lease__get_packed_size(entry);
}

static void add_notice(struct notice_list *list, struct notice notice)
{
    list->notices = memory_grow(list->notices, &list->capacity, list->count + 1, sizeof notice);
    list->notices[list->count++] = notice;
}

void outbox_add_acknowledgement(struct outbox *outbox, peer_id worker, uint64_t batch)
{
    add_notice(&outbox->acknowledgements, (struct notice){worker, batch});
}

void outbox_add_withdrawal(struct outbox *outbox, peer_id worker, struct range items)
{
    for (uint64_t item = items.begin; item < items.end; item++) {
        add_notice(&outbox->withdrawals, (struct notice){worker, item});
    }
}

static int compare_workers(const void *left, const void *right)
{
    const struct notice *a = left;
    const struct notice *b = right;
    return (a->worker > b->worker) - (a->worker < b->worker);
}

static void send_numbers(struct outbox *outbox, Sheaf__Envelope__BodyCase body, peer_id worker,
                         uint64_t *numbers, size_t count)
{
    Sheaf__Envelope envelope = wire_envelope(outbox->job_id, body);
    Sheaf__Acknowledgement acknowledgement = SHEAF__ACKNOWLEDGEMENT__INIT;
    Sheaf__Withdrawal withdrawal = SHEAF__WITHDRAWAL__INIT;

    if (body == SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT) {
        acknowledgement.batches = numbers;
        acknowledgement.n_batches = count;
        envelope.acknowledgement = &acknowledgement;
    } else {
        withdrawal.items = numbers;
        withdrawal.n_items = count;
        envelope.withdrawal = &withdrawal;
    }
    wire_send(outbox->transport, worker, &envelope);
}

static void send_notices(struct outbox *outbox, struct notice_list *list,
                         Sheaf__Envelope__BodyCase body)
{
    if (list->count == 0) {
        return;
    }
    qsort(list->notices, list->count, sizeof *list->notices, compare_workers);

    uint64_t *numbers = memory_allocate(list->count, sizeof *numbers);
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct notice *notice = &list->notices[i];
        numbers[count++] = notice->number;
        if (i + 1 == list->count || notice[1].worker != notice->worker) {
            send_numbers(outbox, body, notice->worker, numbers, count);
            count = 0;
        }
    }

    free(numbers);
    list->count = 0;
}

void outbox_flush(struct outbox *outbox)
{
    send_grant(outbox);
    send_notices(outbox, &outbox->acknowledgements, SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT);
    send_notices(outbox, &outbox->withdrawals, SHEAF__ENVELOPE__BODY_WITHDRAWAL);
}
