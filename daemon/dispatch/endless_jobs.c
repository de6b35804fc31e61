#include "daemon/dispatch/endless_jobs.h"

#include <stdlib.h>

#include "base/memory.h"
#include "daemon/dispatch/request_policy.h"

enum {
    /* How long requests wait for a worker to finish the items of a stored job. */
    WIND_DOWN_MS = 2000,

    /* For each item that a job was made to drop, it finishes so many before that happens again. */
    RESULTS_PER_DROPPED_ITEM = 4,
};

static bool is_able(const struct active_job *job, const struct worker *worker)
{
    return active_job_is_open(job) && !worker_drains(worker) &&
           !active_job_was_refused_lately(job, worker);
}

static bool takes_items(const struct active_job *job, const struct worker *worker)
{
    return worker->job == job && worker->phase == WORKER_READY && !worker->is_leaving;
}

struct job_supply endless_jobs_supply(const struct active_job *job)
{
    struct job_supply supply = {0};
    for (size_t i = 0; i < job->shared->workers.count; i++) {
        const struct worker *worker = job->shared->workers.items[i];
        supply.able_workers += is_able(job, worker);
        supply.capacity += takes_items(job, worker) ? worker->capacity : 0;
    }
    return supply;
}

/* One that is still loading may turn out to have room for everything. */
static bool others_have_room(const struct active_job *job, const struct worker *worker)
{
    uint64_t capacity = 0;
    for (size_t i = 0; i < job->shared->workers.count; i++) {
        const struct worker *other = job->shared->workers.items[i];
        if (other != worker && other->target == job) {
            if (!takes_items(job, other)) {
                return true;
            }
            capacity += other->capacity;
        }
    }
    return active_job_results_left(job) <= capacity;
}

static struct request_job describe(const struct active_job *job, const struct worker *worker)
{
    bool is_own = job == worker->target;
    if (!job->options.is_endless || !is_able(job, worker) ||
        coordinator_set_aside_ms(job->coordinator, worker->slot) > 0) {
        return (struct request_job){.need = NEED_UNABLE};
    }

    uint64_t left = active_job_results_left(job);
    struct request_job described = {
        .need = NEED_NONE,
        .workers = job->worker_count - is_own,
        .quiet_ms = left > 0 ? 0 : job->shared->now_ms - job->busy_ms,
    };

    if (coordinator_awaits_worker(job->coordinator, worker->slot,
                                  active_job_worker_bytes(job, worker))) {
        described.need = NEED_WORKER;
        described.waited_ms = UINT64_MAX;
    } else if (left > 0 && described.workers == 0) {
        described.need = NEED_WORKER;
        described.waited_ms = job->shared->now_ms - job->content_ms;
    } else if (left > described.workers) {
        described.need = others_have_room(job, worker) ? NEED_HELP : NEED_ROOM;
    }
    return described;
}

struct active_job *endless_jobs_choose(const struct dispatcher *dispatcher,
                                       const struct worker *worker, bool has_stored_work,
                                       uint64_t turn_ms)
{
    struct request_worker candidate = {
        .job = POLICY_NO_JOB,
        .is_free = !worker->target,
        .has_stored_work = has_stored_work,
        .owes_turn = worker->owes_turn,
        .overstay_ms = worker->overstay_ms,
        .turn_ms = turn_ms,
        .slowest_load_ms = worker->slowest_load_ms,
    };

    const struct job_list *list = &dispatcher->jobs;
    struct request_job *jobs = memory_allocate(list->count, sizeof *jobs);
    for (size_t i = 0; i < list->count; i++) {
        const struct active_job *job = list->items[i];
        size_t others = job->worker_count - (job == worker->target);
        jobs[i] = describe(job, worker);

        if (job->options.is_endless) {
            candidate.job = job == worker->target ? i : candidate.job;
            candidate.others_on_endless += others;
        } else {
            candidate.others_on_stored += others;
        }
    }

    size_t chosen =
        request_policy_choose(jobs, list->count, &candidate, dispatcher->shared.options.slice_ms);
    free(jobs);
    return chosen == POLICY_NO_JOB ? NULL : list->items[chosen];
}

bool endless_jobs_interrupt(const struct worker *worker)
{
    struct active_job *job = worker->job;
    const struct active_job *target = worker->target;
    uint64_t held = active_job_items_held(worker);

    bool is_awaited = target && target->options.is_endless && target->worker_count == 1 &&
                      active_job_results_left(target) > 0 &&
                      job->shared->now_ms - worker->target_ms >= WIND_DOWN_MS;
    if (!is_awaited || held == 0 || job->options.is_endless ||
        job->totals.done < job->uninterrupted_results) {
        return false;
    }

    job->uninterrupted_results = job->totals.done + RESULTS_PER_DROPPED_ITEM * held;
    return true;
}
