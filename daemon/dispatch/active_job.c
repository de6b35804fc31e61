#include "daemon/dispatch/active_job.h"

#include <string.h>

#include "base/bounds.h"

enum {
    /* A worker that has refused a job is asked again after two slices, then four, up to 2^this. */
    MOST_REFUSAL_DOUBLINGS = 6
};

struct active_job *job_list_find(const struct job_list *list, const char *job_id)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i]->id, job_id) == 0) {
            return list->items[i];
        }
    }
    return NULL;
}

void active_job_stop(struct active_job *job, enum job_state final_state)
{
    if (job->is_stopping) {
        return;
    }

    job->is_stopping = true;
    job->final_state = final_state;
    job->shared->needs_review = true;
    job->store->stop(job->store);
}

/* Events and tasks */

void active_job_tell(struct active_job *job, struct event event)
{
    coordinator_handle(job->coordinator, &event, job->now_ms);
}

void active_job_give(struct active_job *job, struct store_task *task)
{
    job->store->give(job->store, task);
}

static void begin_rates(struct active_job *self, struct worker *worker)
{
    uint64_t now_ms = self->shared->now_ms;
    rate_add(&worker->result_rate, 0, now_ms);
    rate_add(&worker->token_rate, 0, now_ms);

    if (self->first_ready_ns == 0) {
        self->first_ready_ns = self->shared->clock_ns;
        rate_add(&self->result_rate, 0, now_ms);
        rate_add(&self->token_rate, 0, now_ms);
    }
}

void active_job_take_heartbeat(struct active_job *job, struct worker *worker,
                               const Sheaf__Heartbeat *heartbeat)
{
    struct event event = {.kind = EVENT_HEARTBEAT, .worker = worker->peer};
    event.heartbeat.slot = worker->slot;
    event.heartbeat.memory_bytes = worker->memory_bytes;

    if (heartbeat) {
        event.heartbeat.phase = worker->phase;
        event.heartbeat.capacity = heartbeat->capacity;
        event.heartbeat.progress = heartbeat->progress;
        event.heartbeat.leases = heartbeat->leases;
        event.heartbeat.lease_count = heartbeat->n_leases;
        event.heartbeat.is_leaving = heartbeat->leaving;
        event.heartbeat.returned = heartbeat->returned;
        event.heartbeat.returned_count = heartbeat->n_returned;
    }
    active_job_tell(job, event);

    if (worker->phase == WORKER_READY) {
        number_map_set(&job->worker_bytes, worker->peer, worker->memory_bytes);
        begin_rates(job, worker);
    }
}

void active_job_report_crash(struct active_job *job, peer_id worker)
{
    struct store_task *task = store_task_create(STORE_TASK_CRASH);
    task->worker = worker;
    job->queued_crashes++;
    active_job_give(job, task);
}

/* Its state */

bool active_job_is_open(const struct active_job *job)
{
    return !job->is_finishing && !job->is_stopping;
}

bool active_job_accepts_tags_of(const struct active_job *job, const struct worker *worker)
{
    return worker_tags_include(&worker->tags, &job->options.worker_tags);
}

uint64_t active_job_items_held(const struct worker *worker)
{
    const struct coordinator *coordinator = worker->job ? worker->job->coordinator : NULL;
    return coordinator ? coordinator_items_held(coordinator, worker->peer) : 0;
}

uint64_t active_job_worker_bytes(const struct active_job *job, const struct worker *worker)
{
    uint64_t known_bytes = number_map_get(&job->worker_bytes, worker->peer);
    return known_bytes > 0 ? known_bytes : worker->memory_bytes;
}

bool active_job_needs_more_memory(const struct active_job *job, const struct worker *worker)
{
    return coordinator_has_waiting_items(job->coordinator) &&
           !coordinator_has_items_for(job->coordinator, active_job_worker_bytes(job, worker));
}

bool active_job_was_refused_lately(const struct active_job *job, const struct worker *worker)
{
    const struct refusal *refusal = worker_find_refusal(worker, job);
    if (!refusal) {
        return false;
    }

    bool still_refuses = worker->job == job && worker->phase == WORKER_REFUSED;
    uint64_t pause_ms = job->shared->options.slice_ms
                        << size_min(refusal->loads, MOST_REFUSAL_DOUBLINGS);
    return still_refuses || job->shared->now_ms - refusal->heard_ms < pause_ms;
}

uint64_t active_job_results_left(const struct active_job *job)
{
    return job->totals.total - job->totals.done;
}

bool active_job_is_paused(const struct active_job *job)
{
    return job->pause_cause.code != ERROR_NONE;
}

uint64_t active_job_held_bytes(const struct active_job *job)
{
    return job->queued_bytes + job->uncommitted_bytes;
}

enum job_state active_job_state(const struct active_job *job)
{
    if (!job->store) {
        return job->final_state;
    }
    if (job->is_stopping) {
        return job->final_state == JOB_COMPLETE ? JOB_FINISHING : JOB_STOPPING;
    }
    if (active_job_is_paused(job)) {
        return JOB_PAUSED;
    }
    if (job->is_finishing) {
        return JOB_FINISHING;
    }
    if (job->refusals.code != ERROR_NONE) {
        return JOB_UNSERVABLE;
    }
    return job->worker_count > 0 ? JOB_RUNNING : JOB_WAITING;
}

struct job_report active_job_report(const struct active_job *job)
{
    uint64_t now_ms = job->shared->now_ms;
    struct job_report report = {
        .id = job->id,
        .header = job->header,
        .state = active_job_state(job),
        .priority = job->options.priority,
        .totals = job->totals,
        .worker_count = job->worker_count,
        .first_ready_ns = job->first_ready_ns,
        .last_commit_ns = job->last_commit_ns,
    };

    if (job_state_has_ended(report.state)) {
        report.cause = job->failure;
        return report;
    }

    report.results_per_second = rate_per_second(&job->result_rate, now_ms);
    report.tokens_per_second = rate_per_second(&job->token_rate, now_ms);
    if (report.state == JOB_PAUSED) {
        report.cause = job->pause_cause;
    } else if (report.state == JOB_UNSERVABLE) {
        report.cause = job->refusals;
    }
    return report;
}
