#include "daemon/dispatch/routing.h"

#include "base/bounds.h"
#include "base/log.h"
#include "daemon/dispatch/assignment.h"
#include "daemon/dispatch/drop_counts.h"
#include "daemon/dispatch/incoming_results.h"
#include "transport/wire.h"

enum {
    MESSAGES_PER_POLL = 1024,

    /* Far above what a worker sends. */
    MESSAGE_LIMIT_BYTES = 1 << 20, /* for any message of a worker's but a batch */
    BATCH_LIMIT_OUTCOMES = 1 << 16,
};

static bool is_from_worker(Sheaf__Envelope__BodyCase body)
{
    return body == SHEAF__ENVELOPE__BODY_HEARTBEAT || body == SHEAF__ENVELOPE__BODY_BATCH ||
           body == SHEAF__ENVELOPE__BODY_DEMAND || body == SHEAF__ENVELOPE__BODY_GOODBYE ||
           body == SHEAF__ENVELOPE__BODY_CRASH;
}

static bool may_send(enum peer_role role, Sheaf__Envelope__BodyCase body)
{
    if (body == SHEAF__ENVELOPE__BODY_REQUEST) {
        return role == ROLE_CLIENT || role == ROLE_UNRESTRICTED;
    }
    return is_from_worker(body) && (role == ROLE_WORKER || role == ROLE_UNRESTRICTED);
}

static bool is_oversized(const Sheaf__Envelope *envelope, size_t bytes)
{
    if (envelope->body_case == SHEAF__ENVELOPE__BODY_BATCH) {
        return envelope->batch->n_outcomes > BATCH_LIMIT_OUTCOMES;
    }
    return is_from_worker(envelope->body_case) && bytes > MESSAGE_LIMIT_BYTES;
}

static void send_refusal(struct dispatcher *self, peer_id peer, const Sheaf__Envelope *forbidden,
                         const char *message)
{
    Sheaf__Error refusal = SHEAF__ERROR__INIT;
    refusal.code = (char *)error_code_name(ERROR_SYSTEM);
    refusal.message = (char *)message;

    Sheaf__Reply reply = SHEAF__REPLY__INIT;
    reply.error = &refusal;
    reply.has_number = forbidden->body_case == SHEAF__ENVELOPE__BODY_REQUEST;
    reply.number = reply.has_number ? forbidden->request->number : 0;

    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_REPLY);
    envelope.reply = &reply;
    wire_send(self->shared.transport, peer, &envelope);
}

/* Without an answer, a person who gave the wrong folder of keys would wait for a timeout. */
static void explain_role(struct dispatcher *self, peer_id peer, const Sheaf__Envelope *forbidden)
{
    enum peer_role role = transport_role(self->shared.transport, peer);
    if (role == ROLE_WORKER && forbidden->body_case == SHEAF__ENVELOPE__BODY_REQUEST) {
        send_refusal(self, peer, forbidden,
                     "this is a worker's key, which may only compute: give a client's as --keys");
    } else if (role == ROLE_CLIENT && forbidden->body_case == SHEAF__ENVELOPE__BODY_HEARTBEAT) {
        send_refusal(self, peer, forbidden,
                     "this is a client's key, which may not compute: give a worker's as --keys");
    }
}

static bool admits_worker(const struct dispatcher *self, peer_id peer, struct error *refusal)
{
    const struct dispatcher_options *options = &self->shared.options;
    return !options->admits_worker || options->admits_worker(options->context, peer, refusal);
}

/* The envelope of the message just received; NULL if it has been dropped. */
static Sheaf__Envelope *admit(struct dispatcher *self, peer_id peer)
{
    const struct buffer *message = &self->received;
    struct error flaw;
    Sheaf__Envelope *envelope = wire_unpack(message->data, message->size, &flaw);

    if (!envelope && wire_is_other_version(message->data, message->size)) {
        drop_counts_add(&self->shared.counters, DROP_WRONG_VERSION, "%s", flaw.message);
        wire_signal(self->shared.transport, peer, NULL, SHEAF__ENVELOPE__BODY_OTHER_VERSION);
    } else if (!envelope) {
        drop_counts_add(&self->shared.counters, DROP_MALFORMED, "%s", flaw.message);
    } else if (!may_send(transport_role(self->shared.transport, peer), envelope->body_case)) {
        drop_counts_add(&self->shared.counters, DROP_FORBIDDEN,
                        "its sender may not send one of its kind");
        explain_role(self, peer, envelope);
    } else if (is_from_worker(envelope->body_case) && !admits_worker(self, peer, &flaw)) {
        drop_counts_add(&self->shared.counters, DROP_FORBIDDEN, "%s", flaw.message);
        send_refusal(self, peer, envelope, flaw.message);
    } else if (is_oversized(envelope, message->size)) {
        drop_counts_add(&self->shared.counters, DROP_OVERSIZED, "%zu bytes from a worker",
                        message->size);
    } else {
        return envelope;
    }

    wire_free(envelope);
    return NULL;
}

static struct active_job *find_open_job(const struct dispatcher *self,
                                        const Sheaf__Envelope *envelope)
{
    struct active_job *job = envelope->job_id ? job_list_find(&self->jobs, envelope->job_id) : NULL;
    if (!job || !active_job_is_open(job)) {
        return NULL;
    }
    return !envelope->has_job_revision || envelope->job_revision == job->job_revision ? job : NULL;
}

static void send_credit(struct dispatcher *self, const struct flow_account *account)
{
    Sheaf__Credit credit = SHEAF__CREDIT__INIT;
    credit.has_allowed_bytes = true;
    credit.allowed_bytes = account->allowed_bytes;

    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_CREDIT);
    envelope.credit = &credit;
    wire_send(self->shared.transport, account->worker, &envelope);
}

static void note_flow(struct dispatcher *self, peer_id peer, const Sheaf__Flow *flow)
{
    struct worker *worker = worker_table_find(&self->shared.workers, peer);
    if (!worker || !flow) {
        return;
    }

    /* A paused job's workers leave the room to others. Their heartbeats repeat their demands. */
    bool must_wait = worker->job && active_job_is_paused(worker->job);
    if (flow_control_report(&self->flow_control, &worker->account, flow->sent_bytes,
                            must_wait ? 0 : flow->wanted_bytes)) {
        send_credit(self, &worker->account);
    }
}

/* Takes the envelope. */
static void receive_batch(struct dispatcher *self, peer_id peer, Sheaf__Envelope *envelope)
{
    struct active_job *job = find_open_job(self, envelope);
    size_t bytes = self->received.size;

    /* Credit keeps what is held well below this, unless a worker ignores it. */
    uint64_t most_bytes = 3 * self->flow_control.limit_bytes + TRANSPORT_INBOUND_BYTES;

    if (envelope->batch->number == UINT64_MAX) {
        drop_counts_add(&self->shared.counters, DROP_MALFORMED,
                        "a batch with an impossible number");
    } else if (!job) {
        drop_counts_add(&self->shared.counters, DROP_STALE,
                        "results of a job that is not being served");
    } else if (self->shared.counters.pending_bytes + bytes > most_bytes) {
        drop_counts_add(&self->shared.counters, DROP_OVERLOAD, "job %s: results beyond any credit",
                        job->id);
    } else {
        incoming_results_receive(job, peer, envelope, bytes);
        return;
    }
    wire_free(envelope);
}

static void receive_heartbeat(struct dispatcher *self, peer_id peer,
                              const Sheaf__Envelope *envelope)
{
    if (!worker_table_find(&self->shared.workers, peer) &&
        worker_table_has_ended(&self->shared.workers, peer)) {
        drop_counts_add(&self->shared.counters, DROP_STALE,
                        "a heartbeat of a worker that has ended");
        return;
    }
    assignment_take_heartbeat(self, peer, find_open_job(self, envelope), envelope);
}

static void receive_goodbye(struct dispatcher *self, peer_id peer)
{
    const struct worker *worker = worker_table_find(&self->shared.workers, peer);
    if (!worker) {
        return;
    }

    if (!self->shared.options.is_quiet) {
        log_write(LOG_LEVEL_INFO, "worker %s has left", worker->name);
    }
    assignment_end_worker(self, peer, false);
}

static void receive_crash(struct dispatcher *self, const Sheaf__Crash *crash)
{
    if (worker_table_has_ended(&self->shared.workers, crash->peer)) {
        return;
    }

    const struct worker *worker = worker_table_find(&self->shared.workers, crash->peer);
    if (worker && worker->job) {
        log_write(LOG_LEVEL_WARNING, "job %s: %.*s", worker->job->id, ERROR_MESSAGE_BYTES,
                  crash->text);
    } else {
        log_write(LOG_LEVEL_WARNING, "%.*s", ERROR_MESSAGE_BYTES, crash->text);
    }
    assignment_end_worker(self, crash->peer, true);
}

/* Takes the envelope. */
static void route(struct dispatcher *self, peer_id peer, Sheaf__Envelope *envelope)
{
    switch (envelope->body_case) {
    case SHEAF__ENVELOPE__BODY_BATCH:
        note_flow(self, peer, envelope->flow);
        receive_batch(self, peer, envelope);
        return;
    case SHEAF__ENVELOPE__BODY_HEARTBEAT:
        receive_heartbeat(self, peer, envelope);
        note_flow(self, peer, envelope->flow);
        break;
    case SHEAF__ENVELOPE__BODY_DEMAND:
        note_flow(self, peer, envelope->flow);
        break;
    case SHEAF__ENVELOPE__BODY_GOODBYE:
        receive_goodbye(self, peer);
        break;
    case SHEAF__ENVELOPE__BODY_CRASH:
        receive_crash(self, envelope->crash);
        break;
    default:
        if (self->shared.options.on_request) {
            self->shared.options.on_request(self->shared.options.context, peer, envelope);
        } else {
            drop_counts_add(&self->shared.counters, DROP_FORBIDDEN,
                            "a request, but this is no daemon");
        }
        break;
    }
    wire_free(envelope);
}

void routing_receive(struct dispatcher *dispatcher)
{
    for (size_t count = 0; count < MESSAGES_PER_POLL; count++) {
        peer_id peer;
        if (!transport_receive(dispatcher->shared.transport, &peer, &dispatcher->received)) {
            return;
        }
        dispatcher->shared.counters.messages_received++;
        dispatcher->shared.counters.bytes_received += dispatcher->received.size;

        Sheaf__Envelope *envelope = admit(dispatcher, peer);
        if (envelope) {
            route(dispatcher, peer, envelope);
        }
    }
}

void routing_give_credit(struct dispatcher *dispatcher)
{
    uint64_t held_bytes = 0;
    uint64_t paused_bytes = 0;
    for (size_t i = 0; i < dispatcher->jobs.count; i++) {
        const struct active_job *job = dispatcher->jobs.items[i];
        held_bytes += active_job_held_bytes(job);
        paused_bytes += active_job_is_paused(job) ? active_job_held_bytes(job) : 0;
    }
    dispatcher->shared.counters.pending_bytes = held_bytes;

    /* Paused jobs' results count against a second limit, so that they do not block other jobs. */
    struct flow_control *flow = &dispatcher->flow_control;
    held_bytes -= size_min(paused_bytes, flow->limit_bytes);
    dispatcher->shared.is_short_of_room = flow_control_is_short(flow, held_bytes);

    for (const struct flow_account *met; (met = flow_control_next_credit(flow, held_bytes));) {
        send_credit(dispatcher, met);
    }
}
