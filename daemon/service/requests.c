#include "daemon/service/requests.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "daemon/service/job_verbs.h"
#include "daemon/service/status_json.h"
#include "daemon/service/submit_verbs.h"
#include "proto/framing.h"
#include "transport/wire.h"

static enum request_outcome answer_status(struct call *call)
{
    const struct queued_job *job = NULL;
    if (call->request->job_id && !(job = call_find_job(call))) {
        return REQUEST_REFUSED;
    }

    const struct queue *queue = call->context->queue;
    json_t *status =
        job ? status_json_of_job(queue, job) : status_json_of_queue(queue, &call->caller);
    call->reply->status_json = json_to_text(status);
    json_decref(status);
    return REQUEST_ANSWERED;
}

static enum request_outcome answer_drain(struct call *call)
{
    if (!call->caller.is_admin) {
        call->is_denied = true;
        error_set(&call->error, ERROR_BAD_INPUT,
                  "only an administrator may drain workers, and %s is none", call->caller.name);
        return REQUEST_REFUSED;
    }

    struct dispatcher *dispatcher = call->context->queue->dispatcher;
    const char *host = call->request->host;
    const char *name = call->request->worker ? call->request->worker : "";
    if ((host ? dispatcher_drain_host(dispatcher, host)
              : dispatcher_drain_worker(dispatcher, name)) > 0) {
        return REQUEST_ANSWERED;
    }
    error_set(&call->error, ERROR_BAD_INPUT,
              "the daemon has no worker %s\"%.200s\"; `sheaf status` lists their names",
              host ? "on the host " : "", host ? host : name);
    return REQUEST_REFUSED;
}

static const struct verb verb_status = {
    .action = "status", .begin = answer_status, .is_routine = true};
static const struct verb verb_drain = {.action = "drain", .begin = answer_drain};

static const struct verb *const verbs[] = {
    [SHEAF__REQUEST__VERB__VERB_STATUS] = &verb_status,
    [SHEAF__REQUEST__VERB__VERB_CHECK] = &verb_check,
    [SHEAF__REQUEST__VERB__VERB_UPLOAD] = &verb_upload,
    [SHEAF__REQUEST__VERB__VERB_SUBMIT] = &verb_submit,
    [SHEAF__REQUEST__VERB__VERB_FETCH_ROWS] = &verb_fetch_rows,
    [SHEAF__REQUEST__VERB__VERB_FETCH_RESULTS] = &verb_fetch_results,
    [SHEAF__REQUEST__VERB__VERB_CANCEL] = &verb_cancel,
    [SHEAF__REQUEST__VERB__VERB_RESUME] = &verb_resume,
    [SHEAF__REQUEST__VERB__VERB_RETRY] = &verb_retry,
    [SHEAF__REQUEST__VERB__VERB_REMOVE] = &verb_remove,
    [SHEAF__REQUEST__VERB__VERB_DRAIN] = &verb_drain,
};

/* What a request named beside its job, to free(). */
static char *describe_request(const Sheaf__Request *request)
{
    struct buffer text = {0};
    if (request->has_priority) {
        buffer_append_format(&text, "priority %d; ", request->priority);
    }

    const char *updated = request->submission ? request->submission->updated_job_id : NULL;
    const char *labels[] = {"worker tags", "update of", "worker", "host"};
    const char *values[] = {request->worker_tags, updated, request->worker, request->host};
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        if (values[i]) {
            buffer_append_format(&text, "%s %.*s; ", labels[i], AUDIT_TEXT_BYTES, values[i]);
        }
    }
    buffer_truncate(&text, text.size > 0 ? text.size - strlen("; ") : 0);
    return buffer_take(&text);
}

static void record(const struct call *call, enum request_outcome outcome)
{
    bool lacks_rows = call->verb == &verb_submit && !call->reply->job_id;
    if (outcome == REQUEST_DEFERRED ||
        (outcome == REQUEST_ANSWERED && (call->verb->is_routine || lacks_rows))) {
        return;
    }

    char *description = describe_request(call->request);
    struct hash_text found = hash_format(call->job_id);
    struct audit_event event = {
        .caller = &call->caller,
        .action = call->verb->action,
        .job = hash_equal(call->job_id, (struct hash){0}) ? call->request->job_id : found.digits,
        .detail = description,
    };
    if (call->is_denied) {
        event.outcome = AUDIT_DENIED;
    } else if (outcome == REQUEST_REFUSED) {
        event.outcome = AUDIT_FAILED;
        event.detail = call->error.message;
    }
    audit_record(call->context->audit, &event);
    free(description);
}

/* Sends the reply, and frees the call. */
static void conclude(struct call *call, enum request_outcome outcome)
{
    if (call->verb) {
        record(call, outcome);
    }

    Sheaf__Error cause = SHEAF__ERROR__INIT;
    Sheaf__Reply reply = SHEAF__REPLY__INIT;
    if (outcome == REQUEST_ANSWERED) {
        reply = *call->reply;
    } else if (outcome == REQUEST_REFUSED) {
        cause.code = (char *)error_code_name(call->error.code);
        cause.message = call->error.message;
        reply.error = &cause;
    } else {
        reply.has_is_pending = reply.is_pending = true;
    }
    reply.has_number = true;
    reply.number = call->request->number;

    if (call->listener.take) {
        call->listener.take(call->listener.context, &reply);
    } else {
        Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_REPLY);
        envelope.reply = &reply;
        wire_send(call->context->transport, call->client, &envelope);
    }

    free(call->updated_folder);
    queued_job_free(call->loaded);
    sheaf__reply__free_unpacked(call->reply, NULL);
    sheaf__request__free_unpacked(call->request, NULL);
    free(call);
}

static void work(struct background_task *task)
{
    struct call *call = (struct call *)task;
    call->ok = call->verb->work(call);
}

static void finish(struct background_task *task)
{
    struct call *call = (struct call *)task;
    if (call->ok && call->verb->end) {
        call->verb->end(call);
    }

    if (!call->ok && call->verb->fail) {
        call->verb->fail(call);
    }

    /* If the daemon's own stop cut it short, the client asks the next daemon again. */
    bool is_stopping = atomic_load(&call->context->queue->tasks->is_stopping);
    enum request_outcome failure = is_stopping ? REQUEST_DEFERRED : REQUEST_REFUSED;
    conclude(call, call->ok ? REQUEST_ANSWERED : failure);
}

static void handle(const struct request_context *context, const struct caller *caller,
                   peer_id client, struct reply_listener listener, const Sheaf__Request *request)
{
    struct call *call = memory_allocate(1, sizeof *call);
    *call = (struct call){
        .task = {.work = work, .finish = finish},
        .context = context,
        .caller = *caller,
        .client = client,
        .listener = listener,
        .request = framing_copy(&request->base),
        .reply = memory_allocate(1, sizeof *call->reply),
    };
    sheaf__reply__init(call->reply);

    size_t position = (size_t)request->verb;
    if (position >= ARRAY_LENGTH(verbs) || !verbs[position]) {
        error_set(&call->error, ERROR_BAD_INPUT,
                  "the daemon, Sheaf " SHEAF_VERSION ", does not know this request");
        conclude(call, REQUEST_REFUSED);
        return;
    }

    call->verb = verbs[position];
    enum request_outcome outcome = call->verb->begin(call);
    if (outcome != REQUEST_NEEDS_TASK) {
        conclude(call, outcome);
    } else if (!background_tasks_start(context->queue->tasks, &call->task)) {
        conclude(call, REQUEST_DEFERRED);
    }
}

void requests_handle(const struct request_context *context, const struct caller *caller,
                     peer_id client, const Sheaf__Request *request)
{
    handle(context, caller, client, (struct reply_listener){0}, request);
}

void requests_handle_local(const struct request_context *context, const struct caller *caller,
                           struct reply_listener listener, const Sheaf__Request *request)
{
    handle(context, caller, PEER_COORDINATOR, listener, request);
}
