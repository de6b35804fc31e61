#include "daemon/dispatch/assignment.h"

#include <assert.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/dispatch/endless_jobs.h"
#include "daemon/dispatch/idle_reasons.h"
#include "daemon/dispatch/policy.h"
#include "daemon/dispatch/shares.h"
#include "transport/wire.h"

enum {
    /* How long a worker may go on with the items that it has begun, once its job is outranked. */
    PREEMPTION_GRACE_MS = 1000
};

static void set_target(struct worker *worker, struct active_job *target)
{
    if (target == worker->target) {
        return;
    }

    worker->owes_turn = worker->target && worker->target->options.is_endless;
    worker->overstay_ms = 0;
    if (worker->target) {
        worker->target->worker_count--;
        worker->target->share->worker_count--;
    }
    worker->target = target;
    if (target) {
        worker->target_ms = target->shared->now_ms;
        target->worker_count++;
        target->share->worker_count++;
    }
}

static void detach(struct worker *worker, enum event_kind kind)
{
    struct active_job *job = worker->job;
    if (job && active_job_is_open(job)) {
        if (kind == EVENT_WORKER_CRASHED) {
            active_job_report_crash(job, worker->peer);
        } else {
            active_job_tell(job, (struct event){.kind = kind, .worker = worker->peer});
        }
    }

    worker->job = NULL;
    range_set_free(&worker->batches);
}

static void remove_worker(struct dispatcher *self, struct worker *worker, enum event_kind kind)
{
    detach(worker, kind);
    set_target(worker, NULL);
    flow_control_close(&self->flow_control, &worker->account);
    for (size_t i = 0; i < self->jobs.count; i++) {
        number_map_set(&self->jobs.items[i]->worker_bytes, worker->peer, 0);
    }
    worker_table_remove(&self->shared.workers, worker);
    self->shared.needs_review = true;
}

void assignment_end_worker(struct dispatcher *dispatcher, peer_id peer, bool crashed)
{
    if (worker_table_has_ended(&dispatcher->shared.workers, peer)) {
        return;
    }
    worker_table_note_end(&dispatcher->shared.workers, peer, dispatcher->shared.now_ms);
    dispatcher->shared.counters.worker_crashes += crashed;

    struct worker *worker = worker_table_find(&dispatcher->shared.workers, peer);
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
    wire_send(dispatcher->shared.transport, peer, &envelope);
}

/* Choosing a job */

static enum policy_offer find_offer(const struct worker *worker, const struct active_job *job)
{
    if (job->options.is_endless || !active_job_is_open(job) ||
        !active_job_accepts_tags_of(job, worker) || active_job_was_refused_lately(job, worker)) {
        return OFFER_NONE;
    }

    bool is_own = job == worker->target;
    if (active_job_is_paused(job)) {
        return is_own ? OFFER_STANDBY : OFFER_NONE;
    }
    if (!is_own && job->worker_count >= active_job_results_left(job)) {
        return OFFER_NONE;
    }

    /* The crash may be that of this worker's predecessor, for which its slot will be set aside. */
    if (!is_own && job->queued_crashes > 0) {
        return OFFER_NONE;
    }

    if (job == worker->job && active_job_items_held(worker) > 0) {
        return OFFER_WORK;
    }
    /* The job needs a larger worker, or a more reliable one. */
    if (active_job_needs_more_memory(job, worker) ||
        coordinator_set_aside_ms(job->coordinator, worker->slot) > 0 ||
        coordinator_awaits_another(job->coordinator, worker->slot)) {
        return OFFER_NONE;
    }
    return coordinator_has_waiting_items(job->coordinator) ? OFFER_WORK : OFFER_STANDBY;
}

static struct active_job *choose_job(const struct dispatcher *self, const struct worker *worker)
{
    bool has_begun = worker->phase == WORKER_READY && worker->job == worker->target;
    struct policy_worker candidate = {
        .job = POLICY_NO_JOB,
        .turn_ms = has_begun && !worker->is_leaving ? self->shared.now_ms - worker->phase_ms : 0,
        .slowest_load_ms = worker->slowest_load_ms,
    };

    struct policy_job *jobs = memory_allocate(self->jobs.count, sizeof *jobs);
    for (size_t i = 0; i < self->jobs.count; i++) {
        const struct active_job *job = self->jobs.items[i];
        assert(job != NULL);
        bool is_own = job == worker->target;
        candidate.job = is_own ? i : candidate.job;
        jobs[i] = (struct policy_job){
            .offer = find_offer(worker, job),
            .priority = job->options.priority,
            .share = shares_describe(job, worker),
            .own_priority = job->options.own_priority,
            .workers = job->worker_count - is_own,
            .served_ms = job->served_ms,
        };
    }

    size_t chosen =
        policy_choose(jobs, self->jobs.count, &candidate, self->shared.options.slice_ms);
    bool has_work = chosen != POLICY_NO_JOB && jobs[chosen].offer == OFFER_WORK;
    free(jobs);

    struct active_job *endless = endless_jobs_choose(self, worker, has_work, candidate.turn_ms);
    return endless || chosen == POLICY_NO_JOB ? endless : self->jobs.items[chosen];
}

void assignment_admit(struct dispatcher *dispatcher, struct active_job *job)
{
    shares_admit(&dispatcher->jobs, job);
    dispatcher->shared.needs_review = true;
}

/* Moving a worker to it */

/* Whether the worker should drop the items that it has begun, which others will begin again. */
static bool is_preempted(const struct dispatcher *self, struct worker *worker)
{
    if (!worker->job || !worker->target || !shares_outranks(worker->target, worker->job)) {
        worker->outranked_ms = 0;
        return false;
    }

    uint64_t now_ms = self->shared.now_ms;
    worker->outranked_ms = worker->outranked_ms > 0 ? worker->outranked_ms : now_ms;
    return now_ms - worker->outranked_ms >= PREEMPTION_GRACE_MS;
}

static void reassign(struct dispatcher *self, struct worker *worker)
{
    set_target(worker, worker_drains(worker) ? NULL : choose_job(self, worker));
    bool must_hurry = is_preempted(self, worker);
    if (worker->job == worker->target) {
        return;
    }

    if (worker->job && worker->job->options.is_endless) {
        worker->overstay_ms = self->shared.now_ms - worker->target_ms;
    }

    if (worker->phase == WORKER_IDLE) {
        detach(worker, EVENT_WORKER_MOVED);
        worker->job = worker->target;
        if (worker->job) {
            active_job_take_heartbeat(worker->job, worker, NULL);
        }
        return;
    }

    /* With nowhere better to go it stays, as a worker that has refused a job tries it again. It
     * does not wait for a paused job's acknowledgements; what the store lacks is computed again. */
    if (worker->job && !worker->is_told_to_leave &&
        (worker->target || !active_job_accepts_tags_of(worker->job, worker))) {
        worker->is_told_to_leave = true;
        unload(self, worker->peer, worker->job->id,
               must_hurry || endless_jobs_interrupt(worker) || active_job_is_paused(worker->job));
    }
}

static struct worker *add_worker(struct dispatcher *self, peer_id peer, struct active_job *job,
                                 const Sheaf__Heartbeat *heartbeat)
{
    struct worker *worker = worker_table_add(&self->shared.workers, peer);
    set_target(worker, job);
    self->shared.needs_review = true;

    /* The new worker has refused nothing, so no job counts as unservable until that review. */
    for (size_t i = 0; i < self->jobs.count; i++) {
        self->jobs.items[i]->refusals.code = ERROR_NONE;
    }

    if (!self->shared.options.is_quiet) {
        log_write(LOG_LEVEL_INFO, "worker %.*s has joined", WORKER_LABEL_BYTES, heartbeat->name);
    }
    return worker;
}

/* A quiet dispatcher's caller reports a job that all workers refuse, so refusals are logged only
 * once some worker has loaded the job. */
static void log_refusals(const struct dispatcher *self, struct worker *worker)
{
    for (size_t i = 0; i < worker->refusal_count; i++) {
        struct refusal *refusal = &worker->refusals[i];
        if (!refusal->is_logged &&
            (!self->shared.options.is_quiet || refusal->job->first_ready_ns != 0)) {
            refusal->is_logged = true;
            log_write(LOG_LEVEL_WARNING, "job %s: worker %s cannot load it: %s", refusal->job->id,
                      worker->name, refusal->reason.message);
        }
    }
}

void assignment_take_heartbeat(struct dispatcher *dispatcher, peer_id peer, struct active_job *job,
                               const Sheaf__Envelope *envelope)
{
    const Sheaf__Heartbeat *heartbeat = envelope->heartbeat;
    struct worker *worker = worker_table_find(&dispatcher->shared.workers, peer);
    if (!worker) {
        worker = add_worker(dispatcher, peer, job, heartbeat);
    }

    /* A worker that is still idle has missed its Load, or not had it yet, and gets another. */
    bool is_idle = heartbeat->phase == SHEAF__HEARTBEAT__PHASE__PHASE_IDLE;
    if (is_idle) {
        bool is_invited = worker->phase == WORKER_IDLE && worker->job;
        job = is_invited && active_job_is_open(worker->job) ? worker->job : NULL;
    }
    if (worker->job != job) {
        detach(worker, EVENT_WORKER_MOVED);
        worker->job = job;
        worker->phase = WORKER_IDLE;
    }

    enum worker_phase before = worker->phase;
    worker_read_heartbeat(worker, heartbeat, dispatcher->shared.now_ms);
    worker->must_drain |= heartbeat->has_slot &&
                          number_map_get(&dispatcher->shared.workers.drained_slots, worker->slot);
    if (worker->phase == WORKER_REFUSED && before != WORKER_REFUSED) {
        dispatcher->shared.needs_review = true;
    }

    if (worker->job) {
        active_job_take_heartbeat(job, worker, heartbeat);
    } else if (!is_idle && envelope->job_id) {
        unload(dispatcher, peer, envelope->job_id, true);
    }
    if (worker->must_drain && !worker->is_draining) {
        wire_signal(dispatcher->shared.transport, peer, NULL, SHEAF__ENVELOPE__BODY_DRAIN);
    }

    reassign(dispatcher, worker);
    idle_reasons_explain_worker(dispatcher, worker);
}

/* Reviewing them all */

static void drop_silent_workers(struct dispatcher *self)
{
    for (size_t i = self->shared.workers.count; i-- > 0;) {
        struct worker *worker = self->shared.workers.items[i];
        uint64_t silent_ms = self->shared.now_ms - worker->heard_ms;
        if (silent_ms < self->shared.options.lease_ms) {
            continue;
        }

        if (worker->job) {
            log_write(LOG_LEVEL_WARNING,
                      "job %s: worker %s was silent for %.1f s; its items go to others",
                      worker->job->id, worker->name, (double)silent_ms / 1000);
        } else {
            log_write(LOG_LEVEL_WARNING, "worker %s was silent for %.1f s, and is taken as gone",
                      worker->name, (double)silent_ms / 1000);
        }
        self->shared.counters.workers_lost++;
        remove_worker(self, worker, EVENT_WORKER_MOVED);
    }
}

static void leave_closed_jobs(struct dispatcher *self, struct worker *worker)
{
    if (worker->job && !active_job_is_open(worker->job)) {
        unload(self, worker->peer, worker->job->id, true);
        detach(worker, EVENT_WORKER_MOVED);
    }
    if (worker->target && !active_job_is_open(worker->target)) {
        set_target(worker, NULL);
    }

    for (size_t i = worker->refusal_count; i-- > 0;) {
        if (!active_job_is_open(worker->refusals[i].job)) {
            worker_forget_refusal(worker, worker->refusals[i].job);
        }
    }
}

/* Tells a job about the workers of all jobs, since any of them may yet run an item that was too big
 * for its own workers, or that crashed them. */
static void survey_workers(const struct dispatcher *self, struct active_job *job)
{
    struct event event = {.kind = EVENT_SURVEY};
    for (size_t i = 0; i < self->shared.workers.count; i++) {
        const struct worker *worker = self->shared.workers.items[i];
        if (!worker_drains(worker) && active_job_accepts_tags_of(job, worker) &&
            !worker_find_refusal(worker, job)) {
            event.memory_bytes = size_max(event.memory_bytes, active_job_worker_bytes(job, worker));
            active_job_tell(job, (struct event){.kind = EVENT_SLOT_SEEN, .slot = worker->slot});
        }
    }
    active_job_tell(job, event);
}

void assignment_review(struct dispatcher *dispatcher)
{
    uint64_t elapsed_ms = dispatcher->shared.now_ms - dispatcher->review_ms;
    drop_silent_workers(dispatcher);

    /* Free workers choose first, so that no other is moved where one of them will do. */
    for (size_t i = 0; i < dispatcher->shared.workers.count; i++) {
        struct worker *worker = dispatcher->shared.workers.items[i];
        leave_closed_jobs(dispatcher, worker);
        if (!worker->target) {
            reassign(dispatcher, worker);
        }
    }

    for (size_t i = 0; i < dispatcher->shared.workers.count; i++) {
        struct worker *worker = dispatcher->shared.workers.items[i];
        log_refusals(dispatcher, worker);
        if (worker->target) {
            worker->target->served_ms += elapsed_ms;
            worker->target->share->served_ms += elapsed_ms;
        }

        reassign(dispatcher, worker);
        idle_reasons_explain_worker(dispatcher, worker);
    }

    for (size_t i = 0; i < dispatcher->jobs.count; i++) {
        struct active_job *job = dispatcher->jobs.items[i];
        if (active_job_is_open(job)) {
            survey_workers(dispatcher, job);
        }
        idle_reasons_explain_job(dispatcher, job);
    }
    dispatcher->review_ms = dispatcher->shared.now_ms;
    dispatcher->shared.needs_review = false;
}
