#include "daemon/service/submit_verbs.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "daemon/service/admission.h"
#include "daemon/service/upload.h"

enum {
    /* The other tasks are kept for the queue itself, and for requests that end quickly. */
    SLOW_TASK_LIMIT = BACKGROUND_TASKS_AT_ONCE / 4
};

static enum request_outcome begin_upload(struct call *call)
{
    if (!upload_name(&call->caller, call->request->submission, &call->upload, &call->error)) {
        return REQUEST_REFUSED;
    }
    call->task.subject = call->upload;
    return REQUEST_NEEDS_TASK;
}

static bool find_updated(struct call *call)
{
    const char *id = call->request->submission->updated_job_id;
    const struct queued_job *job = id ? call_look_up(call, id) : NULL;
    if (job) {
        call->updated_id = job->id;
        call->updated_folder = state_job_folder(call_state(call), job->id);
    }
    return job || !id;
}

static enum request_outcome begin_admission(struct call *call)
{
    snprintf(call->entry.owner, sizeof call->entry.owner, "%s", call->caller.name);
    if (begin_upload(call) == REQUEST_REFUSED || !find_updated(call) || !call_take_wishes(call)) {
        return REQUEST_REFUSED;
    }
    bool is_crowded = call->context->queue->tasks->count >= SLOW_TASK_LIMIT;
    return is_crowded ? REQUEST_DEFERRED : REQUEST_NEEDS_TASK;
}

static struct admission admission_of(const struct call *call)
{
    return (struct admission){
        .state = call_state(call),
        .roots = call->context->roots,
        .plugin_folder = call->context->plugin_folder,
        .is_stopping = &call->context->queue->tasks->is_stopping,
        .caller = &call->caller,
        .submission = call->request->submission,
        .upload = call->upload,
        .updated_folder = call->updated_folder,
        .entry = &call->entry,
        .worker_count = call->workers_at_start,
    };
}

static bool check_job(struct call *call)
{
    struct admission admission = admission_of(call);
    call->reply->header = admission_check(&admission, &call->error);
    return call->reply->header != NULL;
}

static void reply_with_uploaded(struct call *call)
{
    call->reply->has_offset = true;
    call->reply->offset = upload_size(call_state(call), call->upload);
}

static bool take_bytes(struct call *call)
{
    bool ok = upload_append(call_state(call), call->upload, call->request, &call->error);
    reply_with_uploaded(call);
    return ok;
}

static bool was_submitted_by(const struct queued_job *job, const struct call *call)
{
    return strcmp(job->entry.owner, call->caller.name) == 0 &&
           strcmp(hash_format(job->entry.token).digits, call->request->submission->token) == 0;
}

static void reply_with_job(struct call *call, const struct queued_job *job)
{
    call->job_id = job->id;
    call->reply->job_id = memory_copy_string(hash_format(job->id).digits);
    call->reply->has_was_known = true;
    call->reply->was_known = !was_submitted_by(job, call);
}

/* As the task's subject, the updated job is neither served nor removed while it is read. */
static enum request_outcome hold_updated(struct call *call)
{
    struct queued_job *job = queue_get(call->context->queue, call->updated_id);
    call->task.subject = job->id;
    if (job->is_served) {
        queue_interrupt(call->context->queue, job);
        return REQUEST_DEFERRED;
    }
    return REQUEST_NEEDS_TASK;
}

static enum request_outcome begin_submit(struct call *call)
{
    enum request_outcome outcome = begin_admission(call);
    const struct queue *queue = call->context->queue;
    call->removals_at_start = queue->removals;
    call->workers_at_start = dispatcher_worker_count(queue->dispatcher);
    for (size_t i = 0; outcome != REQUEST_REFUSED && i < queue->count; i++) {
        if (was_submitted_by(queue->jobs[i], call)) {
            reply_with_job(call, queue->jobs[i]);
            return REQUEST_ANSWERED;
        }
    }
    return outcome == REQUEST_NEEDS_TASK && call->updated_folder ? hold_updated(call) : outcome;
}

static bool heal_updated(struct call *call)
{
    struct store *store = queue_open_store(call_state(call), call->updated_id, &call->error);
    store_close(store);
    return store != NULL;
}

static bool admit_job(struct call *call)
{
    reply_with_uploaded(call);
    if (call->reply->offset < call->request->submission->rows_bytes) {
        return true;
    }

    struct admission admission = admission_of(call);
    struct admitted admitted = {0};
    bool ok = (!call->updated_folder || heal_updated(call)) &&
              admission_admit(&admission, &admitted, &call->error);

    call->job_id = admitted.id;
    call->was_healed = admitted.was_healed;
    call->reply->header = admitted.header;
    call->reply->update_summary = admitted.update_summary;
    call->loaded = ok ? queued_job_load(call_state(call), call->job_id) : NULL;
    return ok;
}

static void enqueue_job(struct call *call)
{
    struct queue *queue = call->context->queue;
    struct queued_job *job = queue_get(queue, call->job_id);
    if (!call->loaded) {
        return;
    }

    /* A removal may have taken the job that was found there, or be about to drop the one that
     * was made. Then the client starts over. */
    bool may_be_gone =
        queue->removals != call->removals_at_start && !was_submitted_by(call->loaded, call);
    if (job ? background_tasks_have(queue->tasks, job->id) : may_be_gone) {
        call->reply->offset = 0;
        return;
    }

    /* Healing may have given a job its owner back. */
    if (job && call->was_healed) {
        memcpy(job->entry.owner, call->loaded->entry.owner, sizeof job->entry.owner);
    }

    /* If the folder of a known job was taken away, this submission has made it afresh. */
    if (!job || (!job->is_served && (call->was_healed || was_submitted_by(call->loaded, call)))) {
        job = call_adopt_loaded(call);
        log_write(LOG_LEVEL_INFO, "job %s was submitted, with priority %d",
                  hash_format(job->id).digits, job->entry.priority);
    }
    reply_with_job(call, job);
}

const struct verb verb_check = {
    .action = "submit", .begin = begin_admission, .work = check_job, .is_routine = true};
const struct verb verb_upload = {
    .action = "upload", .begin = begin_upload, .work = take_bytes, .is_routine = true};
const struct verb verb_submit = {
    .action = "submit", .begin = begin_submit, .work = admit_job, .end = enqueue_job};
