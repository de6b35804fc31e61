#include "daemon/dispatch/assignment.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/dispatch/active_job.h"
#include "daemon/dispatch/idle_reasons.h"
#include "daemon/dispatch/policy.h"
#include "transport/wire.h"

enum {
    /* A worker that has refused a job is asked again after two slices, then four, up to 2^this. */
    MOST_REFUSAL_DOUBLINGS = 6
};

static void set_target(struct worker *worker, struct session *target)
{
    if (worker->target) {
        worker->target->worker_count--;
    }
    worker->target = target;
    if (target) {
        target->worker_count++;
    }
}

static void detach(struct worker *worker, enum event_kind kind)
{
    struct session *session = worker->session;
    if (session && session_is_open(session)) {
        if (kind == EVENT_WORKER_CRASHED) {
            session_report_crash(session, worker->peer);
        } else {
            session_tell(session, (struct event){.kind = kind, .worker = worker->peer});
        }
    }

    worker->session = NULL;
    range_set_free(&worker->items);
    range_set_free(&worker->batches);
}

static void remove_worker(struct dispatcher *self, struct worker *worker, enum event_kind kind)
{
    detach(worker, kind);
    set_target(worker, NULL);
    budget_forget(self->budget, worker->peer);
    for (size_t i = 0; i < self->jobs.count; i++) {
        number_map_set(&self->jobs.sessions[i]->worker_bytes, worker->peer, 0);
    }
    registry_remove(&self->registry, worker);
    self->owes_review = true;
}

void assignment_end_worker(struct dispatcher *dispatcher, peer_id peer, bool crashed)
{
    if (registry_has_ended(&dispatcher->registry, peer)) {
        return;
    }
    registry_note_end(&dispatcher->registry, peer, dispatcher->now_ms);
    dispatcher->counters.worker_crashes += crashed;

    struct worker *worker = registry_find(&dispatcher->registry, peer);
    if (worker) {
        remove_worker(dispatcher, worker, crashed ? EVENT_WORKER_CRASHED : EVENT_WORKER_LEFT);
    }
}

/* Tells a worker to leave a job; with `discard`, at once. */
static void unload(struct dispatcher *dispatcher, peer_id peer, const char *job_id, bool discard)
{
    Sheaf__Unload unload = SHEAF__UNLOAD__INIT;
    unload.has_discard = true;
    unload.discard = discard;

    Sheaf__Envelope envelope = wire_envelope(job_id, SHEAF__ENVELOPE__BODY_UNLOAD);
    envelope.unload = &unload;
    wire_send(dispatcher->transport, peer, &envelope);
}

/* Choosing a job */

static bool has_lately_refused(const struct dispatcher *self, const struct worker *worker,
                               const struct session *session)
{
    const struct refusal *refusal = worker_find_refusal(worker, session);
    if (!refusal) {
        return false;
    }

    bool still_refuses = worker->session == session && worker->phase == WORKER_REFUSED;
    uint64_t pause_ms = self->options.slice_ms << size_min(refusal->loads, MOST_REFUSAL_DOUBLINGS);
    return still_refuses || self->now_ms - refusal->heard_ms < pause_ms;
}

static enum policy_offer find_offer(const struct dispatcher *self, const struct worker *worker,
                                    const struct session *session)
{
    if (!session_is_open(session) || has_lately_refused(self, worker, session)) {
        return OFFER_NONE;
    }

    bool is_own = session == worker->target;
    if (session_is_paused(session)) {
        return is_own ? OFFER_STANDBY : OFFER_NONE;
    }
    if (!is_own && session->worker_count >= session->totals.total - session->totals.done) {
        return OFFER_NONE;
    }

    /* The crash may be that of its predecessor, for which it will be set aside. */
    if (!is_own && session->unheard_crashes > 0) {
        return OFFER_NONE;
    }

    if (session == worker->session && worker->items.count > 0) {
        return OFFER_WORK;
    }
    /* It leaves its place to a larger one, or a more reliable one. */
    if (session_outgrows(session, worker) ||
        coordinator_set_aside_ms(session->coordinator, worker->slot) > 0 ||
        coordinator_awaits_another(session->coordinator, worker->slot)) {
        return OFFER_NONE;
    }
    return coordinator_has_waiting_items(session->coordinator) ? OFFER_WORK : OFFER_STANDBY;
}

static struct session *choose_job(const struct dispatcher *self, const struct worker *worker)
{
    bool has_begun = worker->phase == WORKER_READY && worker->session == worker->target;
    struct policy_worker candidate = {
        .job = POLICY_NO_JOB,
        .turn_ms = has_begun && !worker->is_leaving ? self->now_ms - worker->phase_ms : 0,
        .slowest_load_ms = worker->slowest_load_ms,
    };

    struct policy_job *jobs = memory_allocate(self->jobs.count, sizeof *jobs);
    for (size_t i = 0; i < self->jobs.count; i++) {
        const struct session *session = self->jobs.sessions[i];
        assert(session != NULL);
        bool is_own = session == worker->target;
        candidate.job = is_own ? i : candidate.job;
        jobs[i] = (struct policy_job){
            .offer = find_offer(self, worker, session),
            .priority = session->options.priority,
            .workers = session->worker_count - is_own,
            .served_ms = session->served_ms,
        };
    }

    size_t chosen = policy_choose(jobs, self->jobs.count, &candidate, self->options.slice_ms);
    free(jobs);
    return chosen == POLICY_NO_JOB ? NULL : self->jobs.sessions[chosen];
}

void assignment_admit(struct dispatcher *dispatcher, struct session *session)
{
    struct policy_job *jobs = memory_allocate(dispatcher->jobs.count, sizeof *jobs);
    size_t count = 0;
    for (size_t i = 0; i < dispatcher->jobs.count; i++) {
        const struct session *other = dispatcher->jobs.sessions[i];
        if (session_is_open(other)) {
            jobs[count++] = (struct policy_job){.priority = other->options.priority,
                                                .served_ms = other->served_ms};
        }
    }

    session->served_ms = policy_entry_ms(jobs, count, session->options.priority);
    dispatcher->owes_review = true;
    free(jobs);
}

/* Moving a worker to it */

static bool drains(const struct worker *worker)
{
    return worker->must_drain || worker->is_draining;
}

static void steer(struct dispatcher *self, struct worker *worker)
{
    set_target(worker, drains(worker) ? NULL : choose_job(self, worker));
    if (worker->session == worker->target) {
        return;
    }

    if (worker->phase == WORKER_IDLE) {
        detach(worker, EVENT_WORKER_MOVED);
        worker->session = worker->target;
        if (worker->session) {
            session_hear(worker->session, worker, NULL);
        }
        return;
    }

    /* With nowhere better to go it stays, as a worker that has refused a job tries it again. It
     * does not wait for a paused job's acknowledgements; what the store lacks is computed again. */
    if (worker->session && worker->target && !worker->is_told_to_leave) {
        worker->is_told_to_leave = true;
        unload(self, worker->peer, worker->session->id, session_is_paused(worker->session));
    }
}

static struct worker *enlist(struct dispatcher *self, peer_id peer, struct session *session,
                             const Sheaf__Heartbeat *heartbeat)
{
    struct worker *worker = registry_add(&self->registry, peer);
    set_target(worker, session);
    self->owes_review = true;

    /* It has refused nothing, so no job may count as unservable until that review. */
    for (size_t i = 0; i < self->jobs.count; i++) {
        self->jobs.sessions[i]->refusals.code = ERROR_NONE;
    }

    if (!self->options.is_quiet) {
        log_write(LOG_LEVEL_INFO, "worker %.*s has joined", WORKER_LABEL_BYTES, heartbeat->name);
    }
    return worker;
}

/* A quiet dispatcher's caller reports a job that all have refused, so it waits for one to load. */
static void log_refusals(const struct dispatcher *self, struct worker *worker)
{
    for (size_t i = 0; i < worker->refusal_count; i++) {
        struct refusal *refusal = &worker->refusals[i];
        if (!refusal->is_logged &&
            (!self->options.is_quiet || refusal->session->first_ready_ns != 0)) {
            refusal->is_logged = true;
            log_write(LOG_LEVEL_WARNING, "job %s: worker %s cannot load it: %s",
                      refusal->session->id, worker->name, refusal->reason.message);
        }
    }
}

void assignment_hear(struct dispatcher *dispatcher, peer_id peer, struct session *session,
                     const Sheaf__Envelope *envelope)
{
    const Sheaf__Heartbeat *heartbeat = envelope->heartbeat;
    struct worker *worker = registry_find(&dispatcher->registry, peer);
    if (!worker) {
        worker = enlist(dispatcher, peer, session, heartbeat);
    }

    /* A worker that is still idle has missed its Load, or not had it yet, and gets another. */
    bool is_idle = heartbeat->phase == SHEAF__HEARTBEAT__PHASE__PHASE_IDLE;
    if (is_idle) {
        bool is_invited = worker->phase == WORKER_IDLE && worker->session;
        session = is_invited && session_is_open(worker->session) ? worker->session : NULL;
    }
    if (worker->session != session) {
        detach(worker, EVENT_WORKER_MOVED);
        worker->session = session;
        worker->phase = WORKER_IDLE;
    }

    enum worker_phase before = worker->phase;
    worker_hear(worker, heartbeat, dispatcher->now_ms);
    if (worker->phase == WORKER_REFUSED && before != WORKER_REFUSED) {
        dispatcher->owes_review = true;
    }

    if (worker->session) {
        session_hear(session, worker, heartbeat);
    } else if (!is_idle && envelope->job_id) {
        unload(dispatcher, peer, envelope->job_id, true);
    }
    if (worker->must_drain && !worker->is_draining) {
        wire_signal(dispatcher->transport, peer, NULL, SHEAF__ENVELOPE__BODY_DRAIN);
    }

    steer(dispatcher, worker);
    reasons_explain_worker(dispatcher, worker);
}

/* Reviewing them all */

static void drop_silent_workers(struct dispatcher *self)
{
    for (size_t i = self->registry.count; i-- > 0;) {
        struct worker *worker = self->registry.workers[i];
        uint64_t silent_ms = self->now_ms - worker->heard_ms;
        if (silent_ms < self->options.lease_ms) {
            continue;
        }

        if (worker->session) {
            log_write(LOG_LEVEL_WARNING,
                      "job %s: worker %s was silent for %.1f s; its items go to others",
                      worker->session->id, worker->name, (double)silent_ms / 1000);
        } else {
            log_write(LOG_LEVEL_WARNING, "worker %s was silent for %.1f s, and is taken as gone",
                      worker->name, (double)silent_ms / 1000);
        }
        self->counters.workers_lost++;
        remove_worker(self, worker, EVENT_WORKER_MOVED);
    }
}

static void leave_closed_jobs(struct dispatcher *self, struct worker *worker)
{
    if (worker->session && !session_is_open(worker->session)) {
        unload(self, worker->peer, worker->session->id, true);
        detach(worker, EVENT_WORKER_MOVED);
    }
    if (worker->target && !session_is_open(worker->target)) {
        set_target(worker, NULL);
    }

    for (size_t i = worker->refusal_count; i-- > 0;) {
        if (!session_is_open(worker->refusals[i].session)) {
            worker_forget_refusal(worker, worker->refusals[i].session);
        }
    }
}

/* Before an item fails for want of memory or for crashing, workers count whichever job they serve.
 */
static void survey_workers(const struct dispatcher *self, struct session *session)
{
    struct event event = {.kind = EVENT_SURVEY};
    for (size_t i = 0; i < self->registry.count; i++) {
        const struct worker *worker = self->registry.workers[i];
        if (!drains(worker) && !worker_find_refusal(worker, session)) {
            event.memory_bytes =
                size_max(event.memory_bytes, session_worker_bytes(session, worker));
            session_tell(session, (struct event){.kind = EVENT_SLOT_SEEN, .slot = worker->slot});
        }
    }
    session_tell(session, event);
}

void assignment_review(struct dispatcher *dispatcher)
{
    uint64_t elapsed_ms = dispatcher->now_ms - dispatcher->review_ms;
    drop_silent_workers(dispatcher);

    for (size_t i = 0; i < dispatcher->registry.count; i++) {
        struct worker *worker = dispatcher->registry.workers[i];
        leave_closed_jobs(dispatcher, worker);
        log_refusals(dispatcher, worker);
        if (worker->target) {
            worker->target->served_ms += elapsed_ms;
        }

        steer(dispatcher, worker);
        reasons_explain_worker(dispatcher, worker);
    }

    for (size_t i = 0; i < dispatcher->jobs.count; i++) {
        struct session *session = dispatcher->jobs.sessions[i];
        if (session_is_open(session)) {
            survey_workers(dispatcher, session);
        }
        reasons_explain_job(dispatcher, session);
    }
    dispatcher->review_ms = dispatcher->now_ms;
    dispatcher->owes_review = false;
}
