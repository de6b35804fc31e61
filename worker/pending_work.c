#include "worker/pending_work.h"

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

struct pending_work {
    char *job_id;
    uint64_t job_revision;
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

struct pending_work *pending_work_create(void)
{
    return memory_allocate(1, sizeof(struct pending_work));
}

void pending_work_reset(struct pending_work *pending_work, const char *job_id,
                        uint64_t job_revision, uint64_t resend_ms)
{
    for (size_t i = 0; i < pending_work->lease_count; i++) {
        range_set_free(&pending_work->leases[i].unfinished);
    }
    for (size_t i = 0; i < pending_work->batch_count; i++) {
        free_batch(&pending_work->batches[i]);
    }
    range_set_free(&pending_work->returned);
    pending_work->lease_count = 0;
    pending_work->first_open_lease = 0;
    pending_work->batch_count = 0;

    free(pending_work->job_id);
    pending_work->job_id = job_id ? memory_copy_string(job_id) : NULL;
    pending_work->job_revision = job_revision;
    pending_work->resend_ms = resend_ms;
}

void pending_work_destroy(struct pending_work *pending_work)
{
    if (!pending_work) {
        return;
    }

    pending_work_reset(pending_work, NULL, 0, 0);
    free(pending_work->leases);
    free(pending_work->batches);
    free(pending_work);
}

/* Leases */

static void drop_settled_leases(struct pending_work *pending_work)
{
    uint64_t oldest_batch =
        pending_work->batch_count > 0 ? pending_work->batches[0].number : UINT64_MAX;
    size_t kept = 0;

    for (size_t i = 0; i < pending_work->lease_count; i++) {
        struct held_lease *lease = &pending_work->leases[i];
        if (lease->unfinished.count == 0 && lease->last_batch < oldest_batch) {
            range_set_free(&lease->unfinished);
        } else {
            pending_work->leases[kept++] = *lease;
        }
    }
    pending_work->lease_count = kept;
    pending_work->first_open_lease = 0;
}

static void void_items(struct pending_work *pending_work, struct range items)
{
    for (size_t i = pending_work->first_open_lease; i < pending_work->lease_count; i++) {
        range_set_remove(&pending_work->leases[i].unfinished, items);
    }
}

static bool runs_alone(const struct pending_work *pending_work)
{
    /* No lease is added behind one that runs alone. */
    size_t count = pending_work->lease_count;
    return count > 0 && pending_work->leases[count - 1].alone &&
           pending_work->leases[count - 1].unfinished.count > 0;
}

bool pending_work_add_lease(struct pending_work *pending_work, uint64_t id, struct range items,
                            bool alone)
{
    if (alone) {
        void_items(pending_work, (struct range){0, UINT64_MAX});
    } else if (runs_alone(pending_work)) {
        return false;
    }

    pending_work->leases = memory_grow(pending_work->leases, &pending_work->lease_capacity,
                                       pending_work->lease_count + 1, sizeof *pending_work->leases);

    struct held_lease *lease = &pending_work->leases[pending_work->lease_count++];
    *lease = (struct held_lease){.id = id, .alone = alone};
    range_set_add(&lease->unfinished, items);
    return true;
}

void pending_work_withdraw(struct pending_work *pending_work, const uint64_t *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void_items(pending_work, (struct range){items[i], items[i] + 1});
    }
}

void pending_work_return(struct pending_work *pending_work, struct range items)
{
    void_items(pending_work, items);
    range_set_add(&pending_work->returned, items);
}

void pending_work_return_all(struct pending_work *pending_work)
{
    for (size_t i = 0; i < pending_work->lease_count; i++) {
        const struct range_set *unfinished = &pending_work->leases[i].unfinished;
        for (size_t j = 0; j < unfinished->count; j++) {
            range_set_add(&pending_work->returned, unfinished->ranges[j]);
        }
    }
    void_items(pending_work, (struct range){0, UINT64_MAX});
}

/* An item may have been granted more than once, and its one outcome settles every such lease. */
static void settle_item(struct pending_work *pending_work, uint64_t item, uint64_t batch)
{
    for (size_t i = pending_work->first_open_lease; i < pending_work->lease_count; i++) {
        struct held_lease *lease = &pending_work->leases[i];
        if (range_set_contains(&lease->unfinished, item)) {
            range_set_remove(&lease->unfinished, (struct range){item, item + 1});
            lease->last_batch = batch;
        }
        if (i == pending_work->first_open_lease && lease->unfinished.count == 0) {
            pending_work->first_open_lease++;
        }
    }
}

/* Batches */

static struct kept_batch *open_batch(struct pending_work *pending_work)
{
    if (pending_work->batch_count > 0) {
        struct kept_batch *last = &pending_work->batches[pending_work->batch_count - 1];
        if (!last->is_closed && last->bytes < BATCH_BYTES) {
            return last;
        }
    }

    pending_work->batches =
        memory_grow(pending_work->batches, &pending_work->batch_capacity,
                    pending_work->batch_count + 1, sizeof *pending_work->batches);
    struct kept_batch *batch = &pending_work->batches[pending_work->batch_count++];
    *batch = (struct kept_batch){.number = ++pending_work->last_batch};
    return batch;
}

static void keep_outcome(struct pending_work *pending_work, struct finished_item *finished)
{
    struct kept_batch *batch = open_batch(pending_work);
    batch->outcomes =
        memory_grow(batch->outcomes, &batch->capacity, batch->count + 1, sizeof *batch->outcomes);

    ProtobufCBinaryData *outcome = &batch->outcomes[batch->count++];
    outcome->len = finished->outcome.size;
    outcome->data = (uint8_t *)buffer_take(&finished->outcome);
    batch->bytes += outcome->len;
    settle_item(pending_work, finished->item, batch->number);
}

void pending_work_add_finished(struct pending_work *pending_work, struct finished_list *finished)
{
    for (size_t i = 0; i < finished->count; i++) {
        struct finished_item *item = &finished->items[i];
        if (item->outcome.size > 0) {
            keep_outcome(pending_work, item);
        } else {
            pending_work_return(pending_work, (struct range){item->item, item->item + 1});
        }
    }
}

void pending_work_acknowledge(struct pending_work *pending_work, const uint64_t *batches,
                              size_t count)
{
    struct range_set acknowledged = {0};
    for (size_t i = 0; i < count; i++) {
        range_set_add(&acknowledged, (struct range){batches[i], batches[i] + 1});
    }

    size_t kept = 0;
    for (size_t i = 0; i < pending_work->batch_count; i++) {
        struct kept_batch *batch = &pending_work->batches[i];
        if (batch->is_closed && range_set_contains(&acknowledged, batch->number)) {
            free_batch(batch);
        } else {
            pending_work->batches[kept++] = *batch;
        }
    }
    pending_work->batch_count = kept;
    range_set_free(&acknowledged);
}

bool pending_work_is_settled(const struct pending_work *pending_work)
{
    return pending_work->batch_count == 0;
}

/* Sending */

void pending_work_add_credit(struct pending_work *pending_work, uint64_t allowed_bytes)
{
    pending_work->allowed_bytes = size_max(pending_work->allowed_bytes, allowed_bytes);
    if (pending_work->allowed_bytes >= pending_work->wanted_bytes) {
        pending_work->wanted_bytes = 0;
    }
}

/* Sends an envelope that uses up `bytes` of credit. */
static bool send_with_flow(struct pending_work *pending_work, struct transport *transport,
                           Sheaf__Envelope envelope, uint64_t bytes)
{
    Sheaf__Flow flow = SHEAF__FLOW__INIT;
    flow.has_sent_bytes = true;
    flow.sent_bytes = pending_work->sent_bytes + bytes;
    flow.has_wanted_bytes = true;
    flow.wanted_bytes = pending_work->wanted_bytes;
    envelope.flow = &flow;
    envelope.has_job_revision = pending_work->job_revision != 0;
    envelope.job_revision = pending_work->job_revision;

    if (!wire_send(transport, PEER_COORDINATOR, &envelope)) {
        return false;
    }
    pending_work->sent_bytes = flow.sent_bytes;
    return true;
}

static bool send_batch(struct pending_work *pending_work, struct transport *transport,
                       const struct kept_batch *kept)
{
    Sheaf__Batch batch = SHEAF__BATCH__INIT;
    batch.has_number = true;
    batch.number = kept->number;
    batch.n_outcomes = kept->count;
    batch.outcomes = kept->outcomes;

    Sheaf__Envelope envelope = wire_envelope(pending_work->job_id, SHEAF__ENVELOPE__BODY_BATCH);
    envelope.batch = &batch;
    return send_with_flow(pending_work, transport, envelope, kept->bytes);
}

/* Asks for credit for the due batches from `first`. What credit is left is given up, so that the
 * workers that wait hold none of the budget. Heartbeats repeat a demand that is lost. */
static void demand(struct pending_work *pending_work, struct transport *transport, size_t first,
                   uint64_t now_ms)
{
    uint64_t bytes = 0;
    for (size_t i = first; i < pending_work->batch_count && bytes < BATCH_BYTES; i++) {
        struct kept_batch *batch = &pending_work->batches[i];
        if (batch->due_ms <= now_ms) {
            batch->is_closed = true;
            bytes += batch->bytes;
        }
    }
    pending_work->sent_bytes = pending_work->allowed_bytes;
    pending_work->wanted_bytes = pending_work->sent_bytes + bytes;

    Sheaf__Signal nothing = SHEAF__SIGNAL__INIT;
    Sheaf__Envelope envelope = wire_envelope(pending_work->job_id, SHEAF__ENVELOPE__BODY_DEMAND);
    envelope.demand = &nothing;
    send_with_flow(pending_work, transport, envelope, 0);
}

bool pending_work_send(struct pending_work *pending_work, struct transport *transport,
                       uint64_t now_ms)
{
    for (size_t i = 0; i < pending_work->batch_count && pending_work->wanted_bytes == 0; i++) {
        struct kept_batch *batch = &pending_work->batches[i];
        if (batch->due_ms > now_ms) {
            continue;
        }

        if (batch->bytes > pending_work->allowed_bytes - pending_work->sent_bytes) {
            demand(pending_work, transport, i, now_ms);
        } else if (send_batch(pending_work, transport, batch)) {
            batch->is_closed = true;
            batch->due_ms = now_ms + pending_work->resend_ms;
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

bool pending_work_send_heartbeat(struct pending_work *pending_work, struct transport *transport,
                                 Sheaf__Heartbeat heartbeat)
{
    drop_settled_leases(pending_work);
    heartbeat.n_leases = pending_work->lease_count;
    heartbeat.leases = memory_allocate(pending_work->lease_count, sizeof *heartbeat.leases);
    for (size_t i = 0; i < pending_work->lease_count; i++) {
        heartbeat.leases[i] = pending_work->leases[i].id;
    }
    heartbeat.returned = list_numbers(&pending_work->returned, &heartbeat.n_returned);

    Sheaf__Envelope envelope = wire_envelope(pending_work->job_id, SHEAF__ENVELOPE__BODY_HEARTBEAT);
    envelope.heartbeat = &heartbeat;
    uint64_t unused_bytes = pending_work->allowed_bytes - pending_work->sent_bytes;
    bool sent = send_with_flow(pending_work, transport, envelope, unused_bytes);

    free(heartbeat.leases);
    free(heartbeat.returned);
    return sent;
}
