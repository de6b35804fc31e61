#include "daemon/service/call.h"

const struct state *call_state(const struct call *call)
{
    return call->context->queue->state;
}

struct queued_job *call_look_up(struct call *call, const char *id)
{
    const struct queue *queue = call->context->queue;
    struct queued_job *job = queue_find(queue, &call->caller, id, &call->error);

    struct error ignored;
    call->is_denied = !job && queue_find(queue, &(struct caller){.is_admin = true}, id, &ignored);
    return job;
}

struct queued_job *call_find_job(struct call *call)
{
    struct queued_job *job = call_look_up(call, call->request->job_id);
    if (job) {
        call->job_id = call->task.subject = job->id;
        call->entry = job->entry;
    }
    return job;
}

bool call_take_wishes(struct call *call)
{
    const Sheaf__Request *request = call->request;
    struct queue_entry *entry = &call->entry;

    /* An owner who only repeats a priority keeps what an administrator has granted. */
    if (request->has_priority && (call->caller.is_admin || request->priority != entry->priority)) {
        entry->priority = request->priority;
        entry->shared_priority =
            caller_shared_priority(call->context->team, &call->caller, request->priority);
    }
    if (!request->worker_tags) {
        return true;
    }
    entry->worker_tags = (struct worker_tags){0};
    return worker_tags_add(&entry->worker_tags, request->worker_tags, &call->error);
}

struct queued_job *call_adopt_loaded(struct call *call)
{
    struct queue *queue = call->context->queue;
    struct queued_job *former = queue_get(queue, call->job_id);
    if (former) {
        queue_drop(queue, former);
    }

    struct queued_job *job = call->loaded;
    call->loaded = NULL;
    queue_add(queue, job);
    return job;
}
