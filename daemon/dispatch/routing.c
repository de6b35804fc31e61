#include "daemon/dispatch/routing.h"

#include "base/bounds.h"
#include "base/log.h"
#include "daemon/dispatch/active_job.h"
#include "daemon/dispatch/assignment.h"
#include "daemon/dispatch/drop_counts.h"
#include "daemon/dispatch/incoming_results.h"
#include "transport/wire.h"

enum {
    MESSAGES_PER_POLL = 1024,

    /* Far above what a worker sends. */
    NEWS_LIMIT_BYTES = 1 << 20, /* for any message of a worker's but a batch */
    BATCH_LIMIT_OUTCOMES = 1 << 16,

    /* Credit keeps what is held well below this, unless a worker ignores it. */
    HELD_LIMIT_BYTES = 3 * RESULT_BUDGET_BYTES + TRANSPORT_INBOUND_BYTES,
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
    return is_from_worker(envelope->body_case) && bytes > NEWS_LIMIT_BYTES;
}

/* Without an answer, a person who gave the wrong folder of keys would wait for a timeout. */
static void explain_role(struct dispatcher *self, peer_id peer, const Sheaf__Envelope *forbidden)
{
    Sheaf__Error refusal = SHEAF__ERROR__INIT;
    refusal.code = (char *)error_code_name(ERROR_SYSTEM);
    Sheaf__Reply reply = SHEAF__REPLY__INIT;
    reply.error = &refusal;

    enum peer_role role = transport_role(self->transport, peer);
    if (role == ROLE_WORKER && forbidden->body_case == SHEAF__ENVELOPE__BODY_REQUEST) {
        refusal.message =
            "this is a worker's key, which may only compute: give a client's as --keys";
        reply.has_number = true;
        reply.number = forbidden->request->number;
    } else if (role == ROLE_CLIENT && forbidden->body_case == SHEAF__ENVELOPE__BODY_HEARTBEAT) {
        refusal.message =
            "this is a client's key, which may not compute: give a worker's as --keys";
    } else {
        return;
    }

    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_REPLY);
    envelope.reply = &reply;
    wire_send(self->transport, peer, &envelope);
}

/* The envelope of the message just received; NULL if it has been dropped. */
static Sheaf__Envelope *admit(struct dispatcher *self, peer_id peer)
{
    const struct buffer *message = &self->received;
    struct error flaw;
    Sheaf__Envelope *envelope = wire_unpack(message->data, message->size, &flaw);

    if (!envelope && wire_is_other_version(message->data, message->size)) {
        tally_drop(&self->counters, DROP_WRONG_VERSION, "%s", flaw.message);
        wire_signal(self->transport, peer, NULL, SHEAF__ENVELOPE__BODY_OTHER_VERSION);
    } else if (!envelope) {
        tally_drop(&self->counters, DROP_MALFORMED, "%s", flaw.message);
    } else if (!may_send(transport_role(self->transport, peer), envelope->body_case)) {
        tally_drop(&self->counters, DROP_FORBIDDEN, "its sender may not send one of its kind");
        explain_role(self, peer, envelope);
    } else if (is_oversized(envelope, message->size)) {
        tally_drop(&self->counters, DROP_OVERSIZED, "%zu bytes from a worker", message->size);
    } else {
        return envelope;
    }

    wire_free(envelope);
    return NULL;
}

static struct session *find_open_job(const struct dispatcher *self, const Sheaf__Envelope *envelope)
{
    struct session *session = envelope->job_id ? dispatcher_session(self, envelope->job_id) : NULL;
    if (!session || !session_is_open(session)) {
        return NULL;
    }
    return !envelope->has_job_revision || envelope->job_revision == session->job_revision ? session
                                                                                          : NULL;
}

/* Only a listed worker has an account, so that each account is closed one day. The workers of a
 * paused job wait, and leave the room to others; their heartbeats repeat their demands. */
static void note_flow(struct dispatcher *self, peer_id peer, const Sheaf__Flow *flow)
{
    const struct worker *worker = registry_find(&self->registry, peer);
    if (worker && flow) {
        bool must_wait = worker->session && session_is_paused(worker->session);
        budget_report(self->budget, peer, flow->sent_bytes, must_wait ? 0 : flow->wanted_bytes);
    }
}

/* Takes the envelope. */
static void receive_batch(struct dispatcher *self, peer_id peer, Sheaf__Envelope *envelope)
{
    struct session *session = find_open_job(self, envelope);
    size_t bytes = self->received.size;

    if (envelope->batch->number == UINT64_MAX) {
        tally_drop(&self->counters, DROP_MALFORMED, "a batch with an impossible number");
    } else if (!session) {
        tally_drop(&self->counters, DROP_STALE, "results of a job that is not being served");
    } else if (self->counters.pending_bytes + bytes > HELD_LIMIT_BYTES) {
        tally_drop(&self->counters, DROP_OVERLOAD, "job %s: results beyond any credit",
                   session->id);
    } else {
        uint64_t held_bytes = session_held_bytes(session);
        arrivals_receive(session, peer, envelope, bytes);
        self->counters.pending_bytes += session_held_bytes(session) - held_bytes;
        return;
    }
    wire_free(envelope);
}

static void receive_heartbeat(struct dispatcher *self, peer_id peer,
                              const Sheaf__Envelope *envelope)
{
    if (!registry_find(&self->registry, peer) && registry_has_ended(&self->registry, peer)) {
        tally_drop(&self->counters, DROP_STALE, "a heartbeat of a worker that has ended");
        return;
    }
    assignment_hear(self, peer, find_open_job(self, envelope), envelope);
}

static void receive_goodbye(struct dispatcher *self, peer_id peer)
{
    const struct worker *worker = registry_find(&self->registry, peer);
    if (!worker) {
        return;
    }

    if (!self->options.is_quiet) {
        log_write(LOG_LEVEL_INFO, "worker %s has left", worker->name);
    }
    assignment_end_worker(self, peer, false);
}

static void receive_crash(struct dispatcher *self, const Sheaf__Crash *crash)
{
    if (registry_has_ended(&self->registry, crash->peer)) {
        return;
    }

    const struct worker *worker = registry_find(&self->registry, crash->peer);
    if (worker && worker->session) {
        log_write(LOG_LEVEL_WARNING, "job %s: %.*s", worker->session->id, ERROR_MESSAGE_BYTES,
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
        if (self->options.on_request) {
            self->options.on_request(self->options.context, peer, envelope);
        } else {
            tally_drop(&self->counters, DROP_FORBIDDEN, "a request, but this is no daemon");
        }
        break;
    }
    wire_free(envelope);
}

void routing_receive(struct dispatcher *dispatcher)
{
    for (size_t count = 0; count < MESSAGES_PER_POLL; count++) {
        peer_id peer;
        if (!transport_receive(dispatcher->transport, &peer, &dispatcher->received)) {
            return;
        }
        dispatcher->counters.messages_received++;
        dispatcher->counters.bytes_received += dispatcher->received.size;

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
        const struct session *session = dispatcher->jobs.sessions[i];
        held_bytes += session_held_bytes(session);
        paused_bytes += session_is_paused(session) ? session_held_bytes(session) : 0;
    }
    dispatcher->counters.pending_bytes = held_bytes;

    /* Paused jobs have a second budget among them, so that one of them does not stop the rest. */
    held_bytes -= size_min(paused_bytes, RESULT_BUDGET_BYTES);
    dispatcher->is_short_of_room = budget_is_short(dispatcher->budget, held_bytes);

    for (struct credit credit; budget_next_credit(dispatcher->budget, held_bytes, &credit);) {
        Sheaf__Credit body = SHEAF__CREDIT__INIT;
        body.has_allowed_bytes = true;
        body.allowed_bytes = credit.allowed_bytes;

        Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_CREDIT);
        envelope.credit = &body;
        wire_send(dispatcher->transport, credit.worker, &envelope);
    }
}
