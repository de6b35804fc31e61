#include "daemon/service/requests.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/service/admission.h"
#include "daemon/service/fetch_page.h"
#include "daemon/service/status_json.h"
#include "daemon/service/upload.h"
#include "job/numerics.h"
#include "proto/framing.h"
#include "store/intake/retry.h"
#include "transport/wire.h"

enum {
    /* The other tasks are kept for the queue itself, and for requests that end quickly. */
    SLOW_TASK_LIMIT = BACKGROUND_TASKS_AT_ONCE / 4
};

/* One request, from its arrival to its reply. */
struct call {
    struct background_task task;
    const struct request_context *context;
    const struct verb *verb;
    struct caller caller;
    peer_id client;
    struct reply_listener listener; /* in place of the client, if it has a function */
    Sheaf__Request *request;
    Sheaf__Reply *reply; /* every part from malloc */
    bool ok;
    struct error error;
    bool is_denied; /* for the audit log; the caller is not always told */

    struct hash job_id;
    struct hash upload;
    struct hash updated_id;
    char *updated_folder; /* NULL unless the submission is an update */
    struct queue_entry entry;
    struct queued_job *loaded;
    bool was_unreadable;
    bool was_healed;
    uint64_t removals_at_start;
    size_t workers_at_start;
};

enum request_outcome {
    REQUEST_ANSWERED,
    REQUEST_REFUSED,    /* with the call's error */
    REQUEST_DEFERRED,   /* the client will ask again */
    REQUEST_NEEDS_TASK, /* the verb's `work` is to run as a background task */
};

struct verb {
    const char *action; /* in the audit log */
    enum request_outcome (*begin)(struct call *call);
    bool (*work)(struct call *call); /* on a thread, so it leaves the queue alone */
    void (*end)(struct call *call);  /* optional; after work that succeeded */
    bool is_routine;                 /* so it is logged only when it is refused */
};

static const struct state *state_of(const struct call *call)
{
    return call->context->queue->state;
}

static struct queued_job *look_up(struct call *call, const char *id)
{
    const struct queue *queue = call->context->queue;
    struct queued_job *job = queue_find(queue, &call->caller, id, &call->error);

    struct error ignored;
    call->is_denied = !job && queue_find(queue, &(struct caller){.is_admin = true}, id, &ignored);
    return job;
}

static struct queued_job *find_job(struct call *call)
{
    struct queued_job *job = look_up(call, call->request->job_id);
    if (job) {
        call->job_id = call->task.subject = job->id;
        call->entry = job->entry;
    }
    return job;
}

/* The subject of a task that only reads, and so excludes only repeats of the same request. */
static struct hash own_subject(const struct call *call)
{
    return caller_own_hash(&call->caller, (struct hash){call->client, call->request->number});
}

/* Puts the priority and the workers' tags that the request names into the call's entry. */
static bool take_wishes(struct call *call)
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

static enum request_outcome answer_status(struct call *call)
{
    const struct queued_job *job = NULL;
    if (call->request->job_id && !(job = find_job(call))) {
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

/* Submitting */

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
    const struct queued_job *job = id ? look_up(call, id) : NULL;
    if (job) {
        call->updated_id = job->id;
        call->updated_folder = state_job_folder(state_of(call), job->id);
    }
    return job || !id;
}

static enum request_outcome begin_admission(struct call *call)
{
    snprintf(call->entry.owner, sizeof call->entry.owner, "%s", call->caller.name);
    if (begin_upload(call) == REQUEST_REFUSED || !find_updated(call) || !take_wishes(call)) {
        return REQUEST_REFUSED;
    }
    bool is_crowded = call->context->queue->tasks->count >= SLOW_TASK_LIMIT;
    return is_crowded ? REQUEST_DEFERRED : REQUEST_NEEDS_TASK;
}

static struct admission admission_of(const struct call *call)
{
    return (struct admission){
        .state = state_of(call),
        .roots = call->context->roots,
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
    return admission_check(&admission, &call->error);
}

static void reply_with_uploaded(struct call *call)
{
    call->reply->has_offset = true;
    call->reply->offset = upload_size(state_of(call), call->upload);
}

static bool take_bytes(struct call *call)
{
    bool ok = upload_append(state_of(call), call->upload, call->request, &call->error);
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
    struct store *store = queue_open_store(state_of(call), call->updated_id, &call->error);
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
    call->loaded = ok ? queued_job_load(state_of(call), call->job_id) : NULL;
    return ok;
}

/* Replaces the queued job of that id, if any, with the one that the call read from its folder. */
static struct queued_job *adopt_loaded(struct call *call)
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
        job = adopt_loaded(call);
        log_write(LOG_LEVEL_INFO, "job %s was submitted, with priority %d",
                  hash_format(job->id).digits, job->entry.priority);
    }
    reply_with_job(call, job);
}

/* Fetching */

static enum request_outcome begin_fetch(struct call *call)
{
    if (!find_job(call)) {
        return REQUEST_REFUSED;
    }
    if (call->request->offset > INT64_MAX) {
        error_set(&call->error, ERROR_BAD_INPUT, "the offset is out of range");
        return REQUEST_REFUSED;
    }
    call->task.subject = own_subject(call);
    return REQUEST_NEEDS_TASK;
}

static bool read_fetch_page(struct call *call)
{
    char *folder = state_job_folder(state_of(call), call->job_id);
    uint64_t offset = call->request->offset;
    bool ok = call->request->verb == SHEAF__REQUEST__VERB__VERB_FETCH_ROWS
                  ? fetch_page_rows(folder, offset, call->reply, &call->error)
                  : fetch_page_results(folder, offset, call->reply, &call->error);
    free(folder);
    return ok;
}

/* Cancelling, resuming and removing */

static enum request_outcome begin_change(struct call *call)
{
    const struct queued_job *job = find_job(call);
    if (!job) {
        return REQUEST_REFUSED;
    }

    bool is_resumed = call->request->verb == SHEAF__REQUEST__VERB__VERB_RESUME;
    if (is_resumed && !queued_job_check_numerics(job, &call->error)) {
        return REQUEST_REFUSED;
    }
    call->was_unreadable = !job->header;
    return job->is_complete ? REQUEST_ANSWERED : REQUEST_NEEDS_TASK;
}

/* An entry holds nothing that a job cannot do without, so one that is damaged starts afresh. */
static void mend_entry(const struct call *call)
{
    struct error ignored;
    struct queue_entry entry;
    char *folder = state_job_folder(state_of(call), call->job_id);
    if (!queue_entry_read(state_of(call), folder, &entry, &ignored)) {
        queue_entry_write(state_of(call), folder, &call->entry, &ignored);
    }
    free(folder);
}

static bool read_again(struct call *call)
{
    mend_entry(call);
    call->loaded = queued_job_load(state_of(call), call->job_id);
    call->entry = call->loaded->entry;
    if (call->loaded->has_failed) {
        call->error = call->loaded->cause;
        return error_prefix(&call->error, "mend the job's folder, or remove the job");
    }
    return true;
}

static bool write_entry(struct call *call)
{
    if (call->was_unreadable && !read_again(call)) {
        return false;
    }
    call->entry.is_cancelled = call->request->verb == SHEAF__REQUEST__VERB__VERB_CANCEL;
    if (!take_wishes(call)) {
        return false;
    }

    char *folder = state_job_folder(state_of(call), call->job_id);
    bool ok =
        queue_entry_write(state_of(call), folder, &call->entry, &call->error) ||
        error_prefix(&call->error, "the job is unchanged (a paused one can be removed as it is)");
    free(folder);
    return ok;
}

static void adopt_entry(struct call *call)
{
    struct queued_job *job =
        call->loaded ? adopt_loaded(call) : queue_get(call->context->queue, call->job_id);
    job->entry = call->entry;
    job->has_failed = job->seems_damaged = false;
    job->cause = (struct error){0};
    job->retry_ms = 0;
    log_write(LOG_LEVEL_INFO, "job %s was %s, with priority %d", hash_format(job->id).digits,
              job->entry.is_cancelled ? "cancelled" : "resumed", job->entry.priority);
}

static enum request_outcome begin_retry(struct call *call)
{
    struct queued_job *job = find_job(call);
    if (job && job->is_served) {
        queue_interrupt(call->context->queue, job);
        return REQUEST_DEFERRED;
    }
    return job ? REQUEST_NEEDS_TASK : REQUEST_REFUSED;
}

static bool retry_in_store(struct store *store, struct error *error)
{
    bool has_failures = store_totals(store).failed > 0;
    if (!has_failures && store_is_complete(store)) {
        return true;
    }
    return numerics_check(store_header(store)->seal->numerics, error) &&
           (!has_failures || retry_failed_items(store, error));
}

static bool retry_items(struct call *call)
{
    struct store *store = queue_open_store(state_of(call), call->job_id, &call->error);
    bool ok = store && retry_in_store(store, &call->error);
    store_close(store);
    return ok && read_again(call) && write_entry(call);
}

static enum request_outcome begin_remove(struct call *call)
{
    struct queued_job *job = find_job(call);
    if (!job) {
        /* A whole id that is gone was removed by an earlier copy of this request. */
        bool is_id = call->request->job_id && hash_parse(call->request->job_id, &call->job_id);
        return is_id ? REQUEST_ANSWERED : REQUEST_REFUSED;
    }

    /* A full disk cannot record a cancellation, and removing a job is the way to free space. */
    job->entry.is_cancelled |= queue_is_paused(call->context->queue, job);
    if (!job->is_complete && !job->has_failed && !job->entry.is_cancelled) {
        error_set(&call->error, ERROR_BAD_INPUT, "job %s is unfinished; cancel it first",
                  hash_format(job->id).digits);
        return REQUEST_REFUSED;
    }

    return job->is_served ? REQUEST_DEFERRED : REQUEST_NEEDS_TASK;
}

static bool remove_folder(struct call *call)
{
    return state_remove_job(state_of(call), call->job_id, &call->error);
}

static void drop_job(struct call *call)
{
    queue_drop(call->context->queue, queue_get(call->context->queue, call->job_id));
    log_write(LOG_LEVEL_INFO, "job %s was removed", hash_format(call->job_id).digits);
}

static const struct verb verbs[] = {
    [SHEAF__REQUEST__VERB__VERB_STATUS] = {"status", answer_status, .is_routine = true},
    [SHEAF__REQUEST__VERB__VERB_CHECK] = {"submit", begin_admission, check_job, .is_routine = true},
    [SHEAF__REQUEST__VERB__VERB_UPLOAD] = {"upload", begin_upload, take_bytes, .is_routine = true},
    [SHEAF__REQUEST__VERB__VERB_SUBMIT] = {"submit", begin_submit, admit_job, .end = enqueue_job},
    [SHEAF__REQUEST__VERB__VERB_FETCH_ROWS] = {"fetch_rows", begin_fetch, .work = read_fetch_page},
    [SHEAF__REQUEST__VERB__VERB_FETCH_RESULTS] = {"fetch_results", begin_fetch,
                                                  .work = read_fetch_page},
    [SHEAF__REQUEST__VERB__VERB_CANCEL] = {"cancel", begin_change, write_entry, .end = adopt_entry},
    [SHEAF__REQUEST__VERB__VERB_RESUME] = {"resume", begin_change, write_entry, .end = adopt_entry},
    [SHEAF__REQUEST__VERB__VERB_RETRY] = {"retry", begin_retry, retry_items, .end = adopt_entry},
    [SHEAF__REQUEST__VERB__VERB_REMOVE] = {"remove", begin_remove, remove_folder, .end = drop_job},
    [SHEAF__REQUEST__VERB__VERB_DRAIN] = {"drain", .begin = answer_drain},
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
    bool lacks_rows = call->verb->work == admit_job && !call->reply->job_id;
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

/* A job that is being served meets the damage itself, at the latest when it writes results.pb. */
static void heal_fetched(struct call *call)
{
    struct queued_job *job = queue_get(call->context->queue, call->job_id);
    if (call->verb->work == read_fetch_page && job && job->is_complete &&
        queued_job_note_damage(job)) {
        error_set(&call->error, ERROR_DAMAGED,
                  "the daemon found the job damaged, and is healing it; fetch it again once it is "
                  "complete");
    }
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

    if (!call->ok && call->error.code == ERROR_DAMAGED) {
        heal_fetched(call);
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
    if (position >= ARRAY_LENGTH(verbs) || !verbs[position].begin) {
        error_set(&call->error, ERROR_BAD_INPUT,
                  "the daemon, Sheaf " SHEAF_VERSION ", does not know this request");
        conclude(call, REQUEST_REFUSED);
        return;
    }

    call->verb = &verbs[position];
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
