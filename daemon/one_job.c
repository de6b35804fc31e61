#include "daemon/one_job.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/outbox.h"
#include "proto/wire.h"

enum {
    /* A flood of messages may hold up grants and commits for only so long. */
    MESSAGES_PER_POLL = 1024,
    /* Results are committed early rather than pile up beyond this. */
    PENDING_LIMIT_BYTES = 32 << 20,
    SHARD_LIMIT_BYTES = 4 << 20,
    MEBIBYTE = 1 << 20,
};

struct one_job {
    struct store *store;
    struct transport *transport;
    struct one_job_options options;
    const char *job_id;

    struct coordinator *coordinator;
    struct outbox *outbox;
    struct buffer received;
    struct one_job_times times;
    uint64_t dropped_messages;
    bool has_cut_grant;
};

static void tell(struct one_job *self, struct event event)
{
    coordinator_handle(self->coordinator, &event, clock_now_ms());
}

static void count_dropped(struct one_job *self, const char *reason)
{
    /* Logged at each power of two, so that a flood cannot fill the disk. */
    uint64_t count = ++self->dropped_messages;
    if ((count & (count - 1)) == 0) {
        log_write(LOG_LEVEL_WARNING, "job %s: dropped a message (%" PRIu64 " so far): %s",
                  self->job_id, count, reason);
    }
}

bool one_job_commit(struct one_job *dispatcher, struct error *error)
{
    if (store_pending_bytes(dispatcher->store) > 0) {
        if (!store_commit(dispatcher->store, error)) {
            return false;
        }
        dispatcher->times.last_commit_ns = clock_now_ns();
    }

    tell(dispatcher, (struct event){.kind = EVENT_COMMITTED});
    return true;
}

/* From messages to events */

static enum worker_phase read_phase(const struct one_job *self, const Sheaf__Envelope *envelope)
{
    if (!wire_is_about(envelope, self->job_id)) {
        return WORKER_IDLE;
    }

    switch (envelope->heartbeat->phase) {
    case SHEAF__HEARTBEAT__PHASE__PHASE_LOADING:
        return WORKER_LOADING;
    case SHEAF__HEARTBEAT__PHASE__PHASE_READY:
        return WORKER_READY;
    case SHEAF__HEARTBEAT__PHASE__PHASE_REFUSED:
        return WORKER_REFUSED;
    default:
        return WORKER_IDLE;
    }
}

static bool receive_heartbeat(struct one_job *self, peer_id worker, const Sheaf__Envelope *envelope,
                              struct error *error)
{
    const Sheaf__Heartbeat *sent = envelope->heartbeat;
    struct heartbeat heartbeat = {
        .phase = read_phase(self, envelope),
        .capacity = sent->capacity,
        .memory_bytes = sent->memory_bytes,
        .progress = sent->progress,
        .leases = sent->leases,
        .lease_count = wire_is_about(envelope, self->job_id) ? sent->n_leases : 0,
    };
    tell(self, (struct event){.kind = EVENT_HEARTBEAT, .worker = worker, .heartbeat = heartbeat});

    if (heartbeat.phase == WORKER_READY && self->times.first_ready_ns == 0) {
        self->times.first_ready_ns = clock_now_ns();
    }
    if (heartbeat.phase == WORKER_REFUSED) {
        return wire_read_error(sent->refusal, error);
    }
    return true;
}

static enum store_verdict store_outcome(struct one_job *self, const Sheaf__Outcome *outcome,
                                        struct error *error)
{
    for (size_t i = 0; i < outcome->n_results; i++) {
        Sheaf__Provenance *provenance = outcome->results[i]->provenance;
        if (provenance) {
            provenance->has_attempts = true;
            provenance->attempts = coordinator_attempt(self->coordinator, outcome->item);
        }
    }

    enum store_verdict verdict =
        store_add(self->store, outcome->item, outcome->results, outcome->n_results, error);
    if (verdict != STORE_REJECTED) {
        return verdict;
    }

    /* Another try would give the same results, and so would every try after it. */
    struct error cause;
    error_set(&cause, ERROR_SYSTEM, "the worker's results were refused: %s", error->message);
    return store_add_failure(self->store, outcome->item, &cause, NULL, error);
}

static bool receive_outcome(struct one_job *self, peer_id worker, const Sheaf__Outcome *outcome,
                            struct error *error)
{
    struct event event = {.worker = worker, .item = outcome->item};

    if (outcome->needed_bytes > 0) {
        event.kind = EVENT_ITEM_TOO_BIG;
        event.needed_bytes = outcome->needed_bytes;
        tell(self, event);
        return true;
    }

    enum store_verdict verdict = store_outcome(self, outcome, error);
    if (verdict == STORE_REJECTED) {
        count_dropped(self, error->message);
    } else if (verdict != STORE_FAILED) {
        event.kind = EVENT_ITEM_STORED;
        tell(self, event);
    }
    return verdict != STORE_FAILED;
}

static bool receive_batch(struct one_job *self, peer_id worker, const Sheaf__Batch *batch,
                          struct error *error)
{
    for (size_t i = 0; i < batch->n_outcomes; i++) {
        const ProtobufCBinaryData *packed = &batch->outcomes[i];
        Sheaf__Outcome *outcome = sheaf__outcome__unpack(NULL, packed->len, packed->data);

        bool ok = true;
        if (outcome && outcome->has_item) {
            ok = receive_outcome(self, worker, outcome, error);
        } else {
            count_dropped(self, "malformed outcome");
        }

        if (outcome) {
            sheaf__outcome__free_unpacked(outcome, NULL);
        }
        if (!ok) {
            return false;
        }
    }

    tell(self,
         (struct event){.kind = EVENT_BATCH_RECEIVED, .worker = worker, .batch = batch->number});
    return store_pending_bytes(self->store) < PENDING_LIMIT_BYTES || one_job_commit(self, error);
}

static bool receive_message(struct one_job *self, peer_id worker, struct error *error)
{
    struct error flaw;
    Sheaf__Envelope *envelope = wire_unpack(self->received.data, self->received.size, &flaw);

    bool ok = true;
    if (!envelope) {
        count_dropped(self, flaw.message);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_HEARTBEAT) {
        ok = receive_heartbeat(self, worker, envelope, error);
    } else if (envelope->body_case != SHEAF__ENVELOPE__BODY_BATCH) {
        count_dropped(self, "not one that a worker sends");
    } else if (!wire_is_about(envelope, self->job_id)) {
        count_dropped(self, "results of another job");
    } else {
        ok = receive_batch(self, worker, envelope->batch, error);
    }

    wire_free(envelope);
    return ok;
}

/* From effects to messages and writes */

static void send_load(struct one_job *self, peer_id worker)
{
    Sheaf__Load load = SHEAF__LOAD__INIT;
    load.header = (Sheaf__JobHeader *)store_header(self->store);

    Sheaf__Envelope envelope = wire_envelope(self->job_id, SHEAF__ENVELOPE__BODY_LOAD);
    envelope.load = &load;
    wire_send(self->transport, worker, &envelope);
}

static bool send_grant(struct one_job *self, const struct effect *effect, struct error *error)
{
    struct shard_limits limits = {.bytes = SHARD_LIMIT_BYTES};
    Sheaf__Shard *shard = store_read_shard(self->store, effect->items, &limits, error);
    if (!shard) {
        return false;
    }

    uint64_t end = effect->items.begin + shard->n_items;
    if (end < effect->items.end) {
        self->has_cut_grant = true;
        tell(self, (struct event){.kind = EVENT_GRANT_CUT,
                                  .worker = effect->worker,
                                  .lease = effect->lease,
                                  .item = end});
    }

    outbox_add_lease(self->outbox, effect->worker, effect->lease, shard);
    return true;
}

static bool store_failure(struct one_job *self, const struct effect *effect, struct error *error)
{
    struct error cause;
    if (effect->kind == EFFECT_FAIL_TOO_BIG) {
        error_set(&cause, ERROR_OUT_OF_MEMORY,
                  "no worker has the memory for this item; run again with "
                  "--retry-failed --memory %zuM",
                  size_divide_up(effect->needed_bytes, MEBIBYTE));
    } else {
        error_set(&cause, ERROR_WORKER_CRASH, "this item crashed its worker, even when run alone");
    }

    Sheaf__Provenance provenance = SHEAF__PROVENANCE__INIT;
    provenance.has_attempts = true;
    provenance.attempts = effect->attempts;

    enum store_verdict verdict =
        store_add_failure(self->store, effect->items.begin, &cause, &provenance, error);
    return verdict == STORE_ADDED || verdict == STORE_DUPLICATE;
}

static bool perform(struct one_job *self, const struct effect *effect, struct error *error)
{
    switch (effect->kind) {
    case EFFECT_LOAD:
        send_load(self, effect->worker);
        break;
    case EFFECT_GRANT:
        return send_grant(self, effect, error);
    case EFFECT_WITHDRAW:
        break;
    case EFFECT_COMMIT:
        outbox_flush(self->outbox);
        return one_job_commit(self, error);
    case EFFECT_ACKNOWLEDGE:
        outbox_add_acknowledgement(self->outbox, effect->worker, effect->batch);
        break;
    case EFFECT_FAIL_TOO_BIG:
    case EFFECT_FAIL_CRASHING:
        return store_failure(self, effect, error);
    case EFFECT_WORKER_LOST:
        log_write(LOG_LEVEL_WARNING, "job %s: a worker was silent for %d s; its items go to others",
                  self->job_id, COORDINATOR_SILENCE_MS / 1000);
        break;
    case EFFECT_WORKER_STALLED:
        log_write(LOG_LEVEL_WARNING, "job %s: a worker made no progress for %d s; ending it",
                  self->job_id, COORDINATOR_STALL_MS / 1000);
        self->options.kill_worker(self->options.context, effect->worker);
        break;
    case EFFECT_GIVE_UP:
        return error_set(error, ERROR_WORKER_CRASH,
                         "workers keep crashing and finish nothing; if the machine is short of "
                         "memory, lower --memory or --workers");
    }
    return true;
}

static bool perform_effects(struct one_job *self, struct error *error)
{
    for (struct effect effect; coordinator_next_effect(self->coordinator, &effect);) {
        if (!perform(self, &effect, error)) {
            return false;
        }
    }
    return true;
}

static bool receive_messages(struct one_job *self, struct error *error)
{
    for (size_t count = 0; count < MESSAGES_PER_POLL; count++) {
        peer_id worker;
        if (!transport_receive(self->transport, &worker, &self->received)) {
            break;
        }
        if (!receive_message(self, worker, error)) {
            return false;
        }
    }
    return true;
}

bool one_job_poll(struct one_job *dispatcher, struct error *error)
{
    /* Failures that a worker's end has caused must be stored before any early commit. */
    if (!perform_effects(dispatcher, error) || !receive_messages(dispatcher, error)) {
        return false;
    }

    /* A grant that was cut short leaves room for another. */
    do {
        dispatcher->has_cut_grant = false;
        tell(dispatcher, (struct event){.kind = EVENT_TICK});
        if (!perform_effects(dispatcher, error)) {
            return false;
        }
    } while (dispatcher->has_cut_grant);

    outbox_flush(dispatcher->outbox);
    return true;
}

void one_job_worker_ended(struct one_job *dispatcher, peer_id worker, bool crashed)
{
    enum event_kind kind = crashed ? EVENT_WORKER_CRASHED : EVENT_WORKER_LEFT;
    tell(dispatcher, (struct event){.kind = kind, .worker = worker});
}

bool one_job_is_done(const struct one_job *dispatcher)
{
    return coordinator_is_done(dispatcher->coordinator);
}

struct one_job_times one_job_times(const struct one_job *dispatcher)
{
    return dispatcher->times;
}

struct one_job *one_job_create(struct store *store, struct transport *transport,
                               const struct one_job_options *options)
{
    struct one_job *self = memory_allocate(1, sizeof *self);
    self->store = store;
    self->transport = transport;
    self->options = *options;
    self->job_id = store_header(store)->seal->job_id;
    self->outbox = outbox_create(transport, self->job_id);
    self->coordinator = coordinator_create(
        store_item_count(store), store_finished(store),
        &(struct coordinator_options){.expected_workers = options->expected_workers});
    return self;
}

void one_job_destroy(struct one_job *dispatcher)
{
    if (!dispatcher) {
        return;
    }

    coordinator_destroy(dispatcher->coordinator);
    outbox_destroy(dispatcher->outbox);
    buffer_free(&dispatcher->received);
    free(dispatcher);
}
