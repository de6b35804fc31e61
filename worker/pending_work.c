#include "worker/pending_work.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    /* A batch, or a demand for credit, ends with the outcome that takes it past this size. */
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

void pending_work_reset(struct pending_work *self, const char *job_id, uint64_t job_revision,
                        uint64_t resend_ms)
{
    for (size_t i = 0; i < self->lease_count; i++) {
        range_set_free(&self->leases[i].unfinished);
    }
    for (size_t i = 0; i < self->batch_count; i++) {
        free_batch(&self->batches[i]);
    }
    range_set_free(&self->returned);
    self->lease_count = 0;
    self->first_open_lease = 0;
    self->batch_count = 0;

    free(self->job_id);
    self->job_id = job_id ? memory_copy_string(job_id) : NULL;
    self->job_revision = job_revision;
    self->resend_ms = resend_ms;
}

void pending_work_destroy(struct pending_work *self)
{
    if (!self) {
        return;
    }

    pending_work_reset(self, NULL, 0, 0);
    free(self->leases);
    free(self->batches);
    free(self);
}

/* Leases */

static void drop_settled_leases(struct pending_work *self)
{
    uint64_t oldest_batch = self->batch_count > 0 ? self->batches[0].number : UINT64_MAX;
    size_t kept = 0;

    for (size_t i = 0; i < self->lease_count; i++) {
        struct held_lease *lease = &self->leases[i];
        if (lease->unfinished.count == 0 && lease->last_batch < oldest_batch) {
            range_set_free(&lease->unfinished);
        } else {
            self->leases[kept++] = *lease;
        }
    }
    self->lease_count = kept;
    self->first_open_lease = 0;
}

static void forget_items(struct pending_work *self, struct range items)
{
    for (size_t i = self->first_open_lease; i < self->lease_count; i++) {
        range_set_remove(&self->leases[i].unfinished, items);
    }
}

static bool runs_alone(const struct pending_work *self)
{
    /* No lease is added behind one that runs alone. */
    size_t count = self->lease_count;
    return count > 0 && self->leases[count - 1].alone &&
           self->leases[count - 1].unfinished.count > 0;
}

bool pending_work_add_lease(struct pending_work *self, uint64_t id, struct range items, bool alone)
{
    if (alone) {
        forget_items(self, (struct range){0, UINT64_MAX});
    } else if (runs_alone(self)) {
        return false;
    }

    self->leases = memory_grow(self->leases, &self->lease_capacity, self->lease_count + 1,
                               sizeof *self->leases);

    struct held_lease *lease = &self->leases[self->lease_count++];
    *lease = (struct held_lease){.id = id, .alone = alone};
    range_set_add(&lease->unfinished, items);
    return true;
}

void pending_work_withdraw(struct pending_work *self, const uint64_t *items, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        forget_items(self, (struct range){items[i], items[i] + 1});
    }
}

void pending_work_return(struct pending_work *self, struct range items)
{
    forget_items(self, items);
    range_set_add(&self->returned, items);
}

void pending_work_return_all(struct pending_work *self)
{
    for (size_t i = 0; i < self->lease_count; i++) {
        const struct range_set *unfinished = &self->leases[i].unfinished;
        for (size_t j = 0; j < unfinished->count; j++) {
            range_set_add(&self->returned, unfinished->ranges[j]);
        }
    }
    forget_items(self, (struct range){0, UINT64_MAX});
}

/* An item may have been granted more than once, and its one outcome settles every such lease. */
static void settle_item(struct pending_work *self, uint64_t item, uint64_t batch)
{
    for (size_t i = self->first_open_lease; i < self->lease_count; i++) {
        struct held_lease *lease = &self->leases[i];
        if (range_set_contains(&lease->unfinished, item)) {
            range_set_remove(&lease->unfinished, (struct range){item, item + 1});
            lease->last_batch = batch;
        }
        if (i == self->first_open_lease && lease->unfinished.count == 0) {
            self->first_open_lease++;
        }
    }
}

/* Batches */

static struct kept_batch *open_batch(struct pending_work *self)
{
    if (self->batch_count > 0) {
        struct kept_batch *last = &self->batches[self->batch_count - 1];
        if (!last->is_closed && last->bytes < BATCH_BYTES) {
            return last;
        }
    }

    self->batches = memory_grow(self->batches, &self->batch_capacity, self->batch_count + 1,
                                sizeof *self->batches);
    struct kept_batch *batch = &self->batches[self->batch_count++];
    *batch = (struct kept_batch){.number = ++self->last_batch};
    return batch;
}

static void keep_outcome(struct pending_work *self, struct finished_item *finished)
{
    struct kept_batch *batch = open_batch(self);
    batch->outcomes =
        memory_grow(batch->outcomes, &batch->capacity, batch->count + 1, sizeof *batch->outcomes);

    ProtobufCBinaryData *outcome = &batch->outcomes[batch->count++];
    outcome->len = finished->outcome.size;
    outcome->data = (uint8_t *)buffer_take(&finished->outcome);
    batch->bytes += outcome->len;
    settle_item(self, finished->item, batch->number);
}

void pending_work_add_finished(struct pending_work *self, struct finished_list *finished)
{
    for (size_t i = 0; i < finished->count; i++) {
        struct finished_item *item = &finished->items[i];
        if (item->outcome.size > 0) {
            keep_outcome(self, item);
        } else {
            pending_work_return(self, (struct range){item->item, item->item + 1});
        }
    }
}

void pending_work_acknowledge(struct pending_work *self, const uint64_t *batches, size_t count)
{
    struct range_set acknowledged = {0};
    for (size_t i = 0; i < count; i++) {
        range_set_add(&acknowledged, (struct range){batches[i], batches[i] + 1});
    }

    size_t kept = 0;
    for (size_t i = 0; i < self->batch_count; i++) {
        struct kept_batch *batch = &self->batches[i];
        if (batch->is_closed && range_set_contains(&acknowledged, batch->number)) {
            free_batch(batch);
        } else {
            self->batches[kept++] = *batch;
        }
    }
    self->batch_count = kept;
    range_set_free(&acknowledged);
}

bool pending_work_is_settled(const struct pending_work *self)
{
    return self->batch_count == 0;
}

/* Sending */

void pending_work_add_credit(struct pending_work *self, uint64_t allowed_bytes)
{
    self->allowed_bytes = size_max(self->allowed_bytes, allowed_bytes);
    if (self->allowed_bytes >= self->wanted_bytes) {
        self->wanted_bytes = 0;
    }
}

/* Sends an envelope that uses up `bytes` of credit. */
static bool send_with_flow(struct pending_work *self, struct transport *transport,
                           Sheaf__Envelope envelope, uint64_t bytes)
{
    Sheaf__Flow flow = SHEAF__FLOW__INIT;
    flow.has_sent_bytes = true;
    flow.sent_bytes = self->sent_bytes + bytes;
    flow.has_wanted_bytes = true;
    flow.wanted_bytes = self->wanted_bytes;
    envelope.flow = &flow;
    envelope.has_job_revision = self->job_revision != 0;
    envelope.job_revision = self->job_revision;

    if (!wire_send(transport, PEER_COORDINATOR, &envelope)) {
        return false;
    }
    self->sent_bytes = flow.sent_bytes;
    return true;
}

static bool send_batch(struct pending_work *self, struct transport *transport,
                       const struct kept_batch *kept)
{
    Sheaf__Batch batch = SHEAF__BATCH__INIT;
    batch.has_number = true;
    batch.number = kept->number;
    batch.n_outcomes = kept->count;
    batch.outcomes = kept->outcomes;

    Sheaf__Envelope envelope = wire_envelope(self->job_id, SHEAF__ENVELOPE__BODY_BATCH);
    envelope.batch = &batch;
    return send_with_flow(self, transport, envelope, kept->bytes);
}

/* Asks for credit for the due batches from `first`. What credit is left is given up, so that a
 * worker that waits holds none that others could use. Heartbeats repeat a demand that is lost. */
static void demand(struct pending_work *self, struct transport *transport, size_t first,
                   uint64_t now_ms)
{
    uint64_t bytes = 0;
    for (size_t i = first; i < self->batch_count && bytes < BATCH_BYTES; i++) {
        struct kept_batch *batch = &self->batches[i];
        if (batch->due_ms <= now_ms) {
            batch->is_closed = true;
            bytes += batch->bytes;
        }
    }
    self->sent_bytes = self->allowed_bytes;
    self->wanted_bytes = self->sent_bytes + bytes;

    Sheaf__Signal nothing = SHEAF__SIGNAL__INIT;
    Sheaf__Envelope envelope = wire_envelope(self->job_id, SHEAF__ENVELOPE__BODY_DEMAND);
    envelope.demand = &nothing;
    send_with_flow(self, transport, envelope, 0);
}

bool pending_work_send(struct pending_work *self, struct transport *transport, uint64_t now_ms)
{
    for (size_t i = 0; i < self->batch_count && self->wanted_bytes == 0; i++) {
        struct kept_batch *batch = &self->batches[i];
        if (batch->due_ms > now_ms) {
            continue;
        }

        if (batch->bytes > self->allowed_bytes - self->sent_bytes) {
            demand(self, transport, i, now_ms);
        } else if (send_batch(self, transport, batch)) {
            batch->is_closed = true;
            batch->due_ms = now_ms + self->resend_ms;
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

bool pending_work_send_heartbeat(struct pending_work *self, struct transport *transport,
                                 Sheaf__Heartbeat heartbeat)
{
    drop_settled_leases(self);
    heartbeat.n_leases = self->lease_count;
    heartbeat.leases = memory_allocate(self->lease_count, sizeof *heartbeat.leases);
    for (size_t i = 0; i < self->lease_count; i++) {
        heartbeat.leases[i] = self->leases[i].id;
    }
    heartbeat.returned = list_numbers(&self->returned, &heartbeat.n_returned);

    Sheaf__Envelope envelope = wire_envelope(self->job_id, SHEAF__ENVELOPE__BODY_HEARTBEAT);
    envelope.heartbeat = &heartbeat;
    uint64_t unused_bytes = self->allowed_bytes - self->sent_bytes;
    bool sent = send_with_flow(self, transport, envelope, unused_bytes);

    free(heartbeat.leases);
    free(heartbeat.returned);
    return sent;
}
