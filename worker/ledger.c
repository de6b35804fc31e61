#include "worker/ledger.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proto/wire.h"

enum {
    /* A batch ends with the outcome that takes it past this size. */
    BATCH_BYTES = 256 << 10
};

struct held_lease {
    uint64_t id;
    struct range_set unfinished;
    uint64_t last_batch; /* the latest with one of its items */
};

struct kept_batch {
    uint64_t number;
    struct buffer envelope; /* packed */
    uint64_t due_ms;        /* when to send it */
};

struct ledger {
    char *job_id;

    struct held_lease *leases;
    size_t lease_count;
    size_t lease_capacity;
    size_t first_open_lease; /* those before it have no unfinished item */

    struct kept_batch *batches; /* oldest first */
    size_t batch_count;
    size_t batch_capacity;
    uint64_t last_batch;
};

struct ledger *ledger_create(const char *job_id)
{
    struct ledger *ledger = memory_allocate(1, sizeof *ledger);
    ledger->job_id = memory_copy_string(job_id);
    return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger) {
        return;
    }

    for (size_t i = 0; i < ledger->lease_count; i++) {
        range_set_free(&ledger->leases[i].unfinished);
    }
    for (size_t i = 0; i < ledger->batch_count; i++) {
        buffer_free(&ledger->batches[i].envelope);
    }

    free(ledger->leases);
    free(ledger->batches);
    free(ledger->job_id);
    free(ledger);
}

void ledger_add_lease(struct ledger *ledger, uint64_t id, struct range items)
{
    ledger->leases = memory_grow(ledger->leases, &ledger->lease_capacity, ledger->lease_count + 1,
                                 sizeof *ledger->leases);

    struct held_lease *lease = &ledger->leases[ledger->lease_count++];
    *lease = (struct held_lease){.id = id};
    range_set_add(&lease->unfinished, items);
}

/* An item may have been granted more than once, and its one outcome settles every such lease. */
static void settle_item(struct ledger *ledger, uint64_t item, uint64_t batch)
{
    for (size_t i = ledger->first_open_lease; i < ledger->lease_count; i++) {
        struct held_lease *lease = &ledger->leases[i];
        if (range_set_contains(&lease->unfinished, item)) {
            range_set_remove(&lease->unfinished, (struct range){item, item + 1});
            lease->last_batch = batch;
        }
        if (i == ledger->first_open_lease && lease->unfinished.count == 0) {
            ledger->first_open_lease++;
        }
    }
}

static void add_batch(struct ledger *ledger, const struct finished_item *items, size_t count)
{
    Sheaf__Batch batch = SHEAF__BATCH__INIT;
    batch.has_number = true;
    batch.number = ++ledger->last_batch;
    batch.n_outcomes = count;
    batch.outcomes = memory_allocate(count, sizeof *batch.outcomes);

    for (size_t i = 0; i < count; i++) {
        batch.outcomes[i].data = (uint8_t *)items[i].outcome.data;
        batch.outcomes[i].len = items[i].outcome.size;
        settle_item(ledger, items[i].item, batch.number);
    }

    Sheaf__Envelope envelope = wire_envelope(ledger->job_id, SHEAF__ENVELOPE__BODY_BATCH);
    envelope.batch = &batch;
    struct kept_batch kept = {.number = batch.number};
    wire_pack(&envelope.base, &kept.envelope);
    free(batch.outcomes);

    ledger->batches =
        memory_grow(ledger->batches, &ledger->batch_capacity, ledger->batch_count + 1, sizeof kept);
    ledger->batches[ledger->batch_count++] = kept;
}

void ledger_add_finished(struct ledger *ledger, const struct finished_list *finished)
{
    for (size_t begin = 0, end = 0; begin < finished->count; begin = end) {
        for (size_t bytes = 0; end < finished->count && bytes < BATCH_BYTES; end++) {
            bytes += finished->items[end].outcome.size;
        }
        add_batch(ledger, finished->items + begin, end - begin);
    }
}

static void drop_settled_leases(struct ledger *ledger)
{
    uint64_t oldest_batch = ledger->batch_count > 0 ? ledger->batches[0].number : UINT64_MAX;
    size_t kept = 0;

    for (size_t i = 0; i < ledger->lease_count; i++) {
        struct held_lease *lease = &ledger->leases[i];
        if (lease->unfinished.count == 0 && lease->last_batch < oldest_batch) {
            range_set_free(&lease->unfinished);
        } else {
            ledger->leases[kept++] = *lease;
        }
    }
    ledger->lease_count = kept;
    ledger->first_open_lease = 0;
}

void ledger_acknowledge(struct ledger *ledger, const uint64_t *batches, size_t count)
{
    struct range_set acknowledged = {0};
    for (size_t i = 0; i < count; i++) {
        if (batches[i] <= ledger->last_batch) {
            range_set_add(&acknowledged, (struct range){batches[i], batches[i] + 1});
        }
    }

    size_t kept = 0;
    for (size_t i = 0; i < ledger->batch_count; i++) {
        struct kept_batch *batch = &ledger->batches[i];
        if (range_set_contains(&acknowledged, batch->number)) {
            buffer_free(&batch->envelope);
        } else {
            ledger->batches[kept++] = *batch;
        }
    }
    ledger->batch_count = kept;

    range_set_free(&acknowledged);
    drop_settled_leases(ledger);
}

bool ledger_send(struct ledger *ledger, struct transport *transport, uint64_t now_ms)
{
    for (size_t i = 0; i < ledger->batch_count; i++) {
        struct kept_batch *batch = &ledger->batches[i];
        if (batch->due_ms > now_ms) {
            continue;
        }

        if (!transport_send(transport, PEER_COORDINATOR, batch->envelope.data,
                            batch->envelope.size)) {
            return false;
        }
        batch->due_ms = now_ms + LEDGER_RESEND_MS;
    }
    return true;
}

uint64_t *ledger_list_leases(const struct ledger *ledger, size_t *count)
{
    uint64_t *ids = memory_allocate(ledger->lease_count, sizeof *ids);
    for (size_t i = 0; i < ledger->lease_count; i++) {
        ids[i] = ledger->leases[i].id;
    }

    *count = ledger->lease_count;
    return ids;
}
