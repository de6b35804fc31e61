#include "worker/ledger.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    /* A batch ends with the outcome that takes it past this size, and so does a demand. */
    BATCH_BYTES = 256 << 10
};

struct held_lease {
    uint64_t id;
    bool alone;
    struct range_set unfinished;
    uint64_t last_batch; /* the latest with one of its items */
};

struct kept_batch {
    uint64_t number;
    ProtobufCBinaryData *outcomes;
    size_t count;
    size_t capacity;
    uint64_t bytes;
    bool is_closed;  /* it was sent, or credit was demanded for it, so it grows no more */
    uint64_t due_ms; /* when to send it */
};

struct ledger {
    char *job_id;
    uint64_t edition;
    uint64_t resend_ms;

    struct held_lease *leases;
    size_t lease_count;
    size_t lease_capacity;
    size_t first_open_lease; /* those before it have no unfinished item */
    struct range_set returned;

    struct kept_batch *batches; /* oldest first */
    size_t batch_count;
    size_t batch_capacity;
    uint64_t last_batch;

    /* Running totals: see Flow in proto/wire.proto. */
    uint64_t sent_bytes;
    uint64_t allowed_bytes;
    uint64_t wanted_bytes;
};

static void free_batch(struct kept_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        free(batch->outcomes[i].data);
    }
    free(batch->outcomes);
}

struct ledger *ledger_create(void)
{
    return memory_allocate(1, sizeof(struct ledger));
}

void ledger_reset(struct ledger *ledger, const char *job_id, uint64_t edition, uint64_t resend_ms)
{
    for (size_t i = 0; i < ledger->lease_count; i++) {
        range_set_free(&ledger->leases[i].unfinished);
    }
    for (size_t i = 0; i < ledger->batch_count; i++) {
        free_batch(&ledger->batches[i]);
    }
    range_set_free(&ledger->returned);
    ledger->lease_count = 0;
    ledger->first_open_lease = 0;
    ledger->batch_count = 0;

    free(ledger->job_id);
    ledger->job_id = job_id ? memory_copy_string(job_id) : NULL;
    ledger->edition = edition;
    ledger->resend_ms = resend_ms;
}

void ledger_destroy(struct ledger *ledger)
{
    if (!ledger) {
        return;
    }

    ledger_reset(ledger, NULL, 0, 0);
    free(ledger->leases);
    free(ledger->batches);
    free(ledger);
}

/* Leases */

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

static void void_items(struct ledger *ledger, struct range items)
{
    for (size_t i = ledger->first_open_lease; i < ledger->lease_count; i++) {
        range_set_remove(&ledger->leases[i].unfinished, items);
    }
}

static bool runs_alone(const struct ledger *ledger)
{
    /* No lease is added behind one that runs alone. */
    size_t count = ledger->lease_count;
    return count > 0 && ledger->leases[count - 1].alone &&
           ledger->leases[count - 1].unfinished.count > 0;
}

bool ledger_add_lease(struct ledger *ledger, uint64_t id, struct range items, bool alone)
{
    if (alone) {
        void_items(ledger, (struct range){0, UINT64_MAX});
    } else if (runs_alone(ledger)) {
        return false;
    }

    ledger->leases = memory_grow(ledger->leases, &ledger->lease_capacity, ledger->lease_count + 1,
                                 sizeof *ledger->leases);

    struct held_lease *lease = &ledger->leases[ledger->lease_count++];
    *lease = (struct held_lease){.id = id, .alone = alone};
    range_set_add(&lease->unfinished, items);
    return true;
}

void ledger_withdraw(struct ledger *ledger, const uint64_t *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void_items(ledger, (struct range){items[i], items[i] + 1});
    }
}

void ledger_return(struct ledger *ledger, struct range items)
{
    void_items(ledger, items);
    range_set_add(&ledger->returned, items);
}

void ledger_return_all(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->lease_count; i++) {
        const struct range_set *unfinished = &ledger->leases[i].unfinished;
        for (size_t j = 0; j < unfinished->count; j++) {
            range_set_add(&ledger->returned, unfinished->ranges[j]);
        }
    }
    void_items(ledger, (struct range){0, UINT64_MAX});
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

/* Batches */

static struct kept_batch *open_batch(struct ledger *ledger)
{
    if (ledger->batch_count > 0) {
        struct kept_batch *last = &ledger->batches[ledger->batch_count - 1];
        if (!last->is_closed && last->bytes < BATCH_BYTES) {
            return last;
        }
    }

    ledger->batches = memory_grow(ledger->batches, &ledger->batch_capacity, ledger->batch_count + 1,
                                  sizeof *ledger->batches);
    struct kept_batch *batch = &ledger->batches[ledger->batch_count++];
    *batch = (struct kept_batch){.number = ++ledger->last_batch};
    return batch;
}

static void keep_outcome(struct ledger *ledger, struct finished_item *finished)
{
    struct kept_batch *batch = open_batch(ledger);
    batch->outcomes =
        memory_grow(batch->outcomes, &batch->capacity, batch->count + 1, sizeof *batch->outcomes);

    ProtobufCBinaryData *outcome = &batch->outcomes[batch->count++];
    outcome->len = finished->outcome.size;
    outcome->data = (uint8_t *)buffer_take(&finished->outcome);
    batch->bytes += outcome->len;
    settle_item(ledger, finished->item, batch->number);
}

void ledger_add_finished(struct ledger *ledger, struct finished_list *finished)
{
    for (size_t i = 0; i < finished->count; i++) {
        struct finished_item *item = &finished->items[i];
        if (item->outcome.size > 0) {
            keep_outcome(ledger, item);
        } else {
            ledger_return(ledger, (struct range){item->item, item->item + 1});
        }
    }
}

void ledger_acknowledge(struct ledger *ledger, const uint64_t *batches, size_t count)
{
    struct range_set acknowledged = {0};
    for (size_t i = 0; i < count; i++) {
        range_set_add(&acknowledged, (struct range){batches[i], batches[i] + 1});
    }

    size_t kept = 0;
    for (size_t i = 0; i < ledger->batch_count; i++) {
        struct kept_batch *batch = &ledger->batches[i];
        if (batch->is_closed && range_set_contains(&acknowledged, batch->number)) {
            free_batch(batch);
        } else {
            ledger->batches[kept++] = *batch;
        }
    }
    ledger->batch_count = kept;
    range_set_free(&acknowledged);
}

bool ledger_is_settled(const struct ledger *ledger)
{
    return ledger->batch_count == 0;
}

/* Sending */

void ledger_add_credit(struct ledger *ledger, uint64_t allowed_bytes)
{
    ledger->allowed_bytes = size_max(ledger->allowed_bytes, allowed_bytes);
    if (ledger->allowed_bytes >= ledger->wanted_bytes) {
        ledger->wanted_bytes = 0;
    }
}

/* Sends an envelope that uses up `bytes` of credit. */
static bool send_with_flow(struct ledger *ledger, struct transport *transport,
                           Sheaf__Envelope envelope, uint64_t bytes)
{
    Sheaf__Flow flow = SHEAF__FLOW__INIT;
    flow.has_sent_bytes = true;
    flow.sent_bytes = ledger->sent_bytes + bytes;
    flow.has_wanted_bytes = true;
    flow.wanted_bytes = ledger->wanted_bytes;
    envelope.flow = &flow;
    envelope.has_edition = ledger->edition != 0;
    envelope.edition = ledger->edition;

    if (!wire_send(transport, PEER_COORDINATOR, &envelope)) {
        return false;
    }
    ledger->sent_bytes = flow.sent_bytes;
    return true;
}

static bool send_batch(struct ledger *ledger, struct transport *transport,
                       const struct kept_batch *kept)
{
    Sheaf__Batch batch = SHEAF__BATCH__INIT;
    batch.has_number = true;
    batch.number = kept->number;
    batch.n_outcomes = kept->count;
    batch.outcomes = kept->outcomes;

    Sheaf__Envelope envelope = wire_envelope(ledger->job_id, SHEAF__ENVELOPE__BODY_BATCH);
    envelope.batch = &batch;
    return send_with_flow(ledger, transport, envelope, kept->bytes);
}

/* Asks for credit for the due batches from `first`. What credit is left is given up, so that the
 * workers that wait hold none of the budget. Heartbeats repeat a demand that is lost. */
static void demand(struct ledger *ledger, struct transport *transport, size_t first,
                   uint64_t now_ms)
{
    uint64_t bytes = 0;
    for (size_t i = first; i < ledger->batch_count && bytes < BATCH_BYTES; i++) {
        struct kept_batch *batch = &ledger->batches[i];
        if (batch->due_ms <= now_ms) {
            batch->is_closed = true;
            bytes += batch->bytes;
        }
    }
    ledger->sent_bytes = ledger->allowed_bytes;
    ledger->wanted_bytes = ledger->sent_bytes + bytes;

    Sheaf__Signal nothing = SHEAF__SIGNAL__INIT;
    Sheaf__Envelope envelope = wire_envelope(ledger->job_id, SHEAF__ENVELOPE__BODY_DEMAND);
    envelope.demand = &nothing;
    send_with_flow(ledger, transport, envelope, 0);
}

bool ledger_send(struct ledger *ledger, struct transport *transport, uint64_t now_ms)
{
    for (size_t i = 0; i < ledger->batch_count && ledger->wanted_bytes == 0; i++) {
        struct kept_batch *batch = &ledger->batches[i];
        if (batch->due_ms > now_ms) {
            continue;
        }

        if (batch->bytes > ledger->allowed_bytes - ledger->sent_bytes) {
            demand(ledger, transport, i, now_ms);
        } else if (send_batch(ledger, transport, batch)) {
            batch->is_closed = true;
            batch->due_ms = now_ms + ledger->resend_ms;
        } else {
            return false;
        }
    }
    return true;
}

static uint64_t *list_numbers(const struct range_set *set, size_t *count)
{
    uint64_t *numbers = memory_allocate(range_set_size(set), sizeof *numbers);

    *count = 0;
    for (size_t i = 0; i < set->count; i++) {
        for (uint64_t number = set->ranges[i].begin; number < set->ranges[i].end; number++) {
            numbers[(*count)++] = number;
        }
    }
    return numbers;
}

bool ledger_send_heartbeat(struct ledger *ledger, struct transport *transport,
                           Sheaf__Heartbeat heartbeat)
{
    drop_settled_leases(ledger);
    heartbeat.n_leases = ledger->lease_count;
    heartbeat.leases = memory_allocate(ledger->lease_count, sizeof *heartbeat.leases);
    for (size_t i = 0; i < ledger->lease_count; i++) {
        heartbeat.leases[i] = ledger->leases[i].id;
    }
    heartbeat.returned = list_numbers(&ledger->returned, &heartbeat.n_returned);

    Sheaf__Envelope envelope = wire_envelope(ledger->job_id, SHEAF__ENVELOPE__BODY_HEARTBEAT);
    envelope.heartbeat = &heartbeat;
    uint64_t unused_bytes = ledger->allowed_bytes - ledger->sent_bytes;
    bool sent = send_with_flow(ledger, transport, envelope, unused_bytes);

    free(heartbeat.leases);
    free(heartbeat.returned);
    return sent;
}
