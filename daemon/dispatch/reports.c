/* What a dispatcher tells its caller about jobs and workers. */
#include <assert.h>

#include "daemon/dispatch/active_job.h"

const char *job_state_name(enum job_state state)
{
    static const char *const names[] = {
        [JOB_WAITING] = "waiting",       [JOB_RUNNING] = "running",     [JOB_PAUSED] = "paused",
        [JOB_UNSERVABLE] = "unservable", [JOB_FINISHING] = "finishing", [JOB_STOPPING] = "stopping",
        [JOB_COMPLETE] = "complete",     [JOB_WITHDRAWN] = "withdrawn", [JOB_FAILED] = "failed",
    };
    return names[state];
}

bool job_state_has_ended(enum job_state state)
{
    return state == JOB_COMPLETE || state == JOB_WITHDRAWN || state == JOB_FAILED;
}

const char *worker_activity_name(enum worker_activity activity)
{
    static const char *const names[] = {
        [ACTIVITY_IDLE] = "idle",
        [ACTIVITY_LOADING] = "loading",
        [ACTIVITY_WORKING] = "working",
        [ACTIVITY_DRAINING] = "draining",
    };
    return names[activity];
}

size_t dispatcher_job_count(const struct dispatcher *dispatcher)
{
    return dispatcher->jobs.count;
}

struct job_report dispatcher_job_at(const struct dispatcher *dispatcher, size_t position)
{
    assert(position < dispatcher->jobs.count);
    return session_report(dispatcher->jobs.sessions[position]);
}

bool dispatcher_find_job(const struct dispatcher *dispatcher, const char *job_id,
                         struct job_report *out)
{
    const struct session *session = dispatcher_session(dispatcher, job_id);
    if (session) {
        *out = session_report(session);
    }
    return session != NULL;
}

size_t dispatcher_worker_count(const struct dispatcher *dispatcher)
{
    return dispatcher->registry.count;
}

static enum worker_activity find_activity(const struct worker *worker)
{
    if (worker->must_drain || worker->is_draining) {
        return ACTIVITY_DRAINING;
    }
    if (worker->idle_reason) {
        return ACTIVITY_IDLE;
    }
    return worker->session && worker->phase == WORKER_READY ? ACTIVITY_WORKING : ACTIVITY_LOADING;
}

struct worker_report dispatcher_worker_at(const struct dispatcher *dispatcher, size_t position)
{
    assert(position < dispatcher->registry.count);
    const struct worker *worker = dispatcher->registry.workers[position];
    enum worker_activity activity = find_activity(worker);
    bool has_job = worker->session && worker->phase != WORKER_REFUSED;

    return (struct worker_report){
        .peer = worker->peer,
        .name = worker->name,
        .host = worker->host,
        .backend = worker->backend[0] ? worker->backend : "native",
        .job_id = has_job ? worker->session->id : "",
        .activity = activity,
        .idle_reason = activity == ACTIVITY_IDLE ? worker->idle_reason : "",
        .items_held = range_set_size(&worker->items),
        .results = worker->results,
        .results_per_second = rate_per_second(&worker->result_rate, dispatcher->now_ms),
        .tokens_per_second = rate_per_second(&worker->token_rate, dispatcher->now_ms),
        .silent_ms = dispatcher->now_ms - worker->heard_ms,
    };
}

struct dispatcher_counters dispatcher_counters(const struct dispatcher *dispatcher)
{
    return dispatcher->counters;
}
