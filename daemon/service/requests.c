#include "daemon/service/requests.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/service/admission.h"
#include "daemon/service/fetch_page.h"
#include "daemon/service/status_json.h"
#include "daemon/service/upload.h"
#include "proto/framing.h"
#include "store/intake/retry.h"
#include "transport/wire.h"

enum {
    /* The other background tasks are kept for the queue itself, and for requests that end quickly.
     */
    SLOW_BACKGROUND_TASK_LIMIT = BACKGROUND_TASKS_AT_ONCE / 4
};

/* One request, from its arrival to its reply. */
struct call {
    struct background_task background_task;
    const struct desk *desk;
    const struct verb *verb;
    peer_id client;
    Sheaf__Request *request;
    Sheaf__Reply *reply; /* every part from malloc */
    bool ok;
    struct error error;

    struct hash job_id;
    struct queue_entry entry;
    struct queued_job *loaded;
    bool was_unreadable;
    bool was_healed;
    uint64_t removals_at_start;
    size_t workers_at_start;
};

enum course {
    COURSE_ANSWERED,
    COURSE_REFUSED,         /* with the call's error */
    COURSE_DEFERRED,        /* the client will ask again */
    COURSE_BACKGROUND_TASK, /* on the background task's subject */
};

struct verb {
    enum course (*begin)(struct call *call);
    bool (*work)(struct call *call); /* on a thread, so it leaves the queue alone */
    void (*end)(struct call *call);  /* optional; after work that succeeded */
};

static const struct state *state_of(const struct call *call)
{
    return call->desk->queue->state;
}

static struct queued_job *find_job(struct call *call)
{
    struct queued_job *job = queue_find(call->desk->queue, call->request->job_id, &call->error);
    if (job) {
        call->job_id = call->background_task.subject = job->id;
        call->entry = job->entry;
    }
    return job;
}

/* For background tasks that only read: they exclude nothing but their own repetitions. */
static struct hash own_subject(const struct call *call)
{
    return hash_chain_number((struct hash){.low = call->client}, call->request->number);
}

static enum course answer_status(struct call *call)
{
    const struct queued_job *job = NULL;
    if (call->request->job_id && !(job = find_job(call))) {
        return COURSE_REFUSED;
    }

    const struct queue *queue = call->desk->queue;
    json_t *status = job ? status_json_of_job(queue, job) : status_json_of_queue(queue);
    call->reply->status_json = json_to_text(status);
    json_decref(status);
    return COURSE_ANSWERED;
}

static enum course answer_drain(struct call *call)
{
    const char *name = call->request->worker ? call->request->worker : "";
    if (dispatcher_drain_worker(call->desk->queue->dispatcher, name) > 0) {
        return COURSE_ANSWERED;
    }
    error_set(&call->error, ERROR_BAD_INPUT,
              "the daemon has no worker \"%.200s\"; `sheaf status` lists their names", name);
    return COURSE_REFUSED;
}

/* Submitting */

static enum course begin_upload(struct call *call)
{
    return upload_name(call->request->submission, &call->background_task.subject, &call->error)
               ? COURSE_BACKGROUND_TASK
               : COURSE_REFUSED;
}

static enum course begin_admission(struct call *call)
{
    enum course course = begin_upload(call);
    bool is_crowded = call->desk->queue->background_tasks->count >= SLOW_BACKGROUND_TASK_LIMIT;
    return course == COURSE_BACKGROUND_TASK && is_crowded ? COURSE_DEFERRED : course;
}

static struct admission admission_of(const struct call *call)
{
    return (struct admission){
        .state = state_of(call),
        .roots = call->desk->roots,
        .is_stopping = &call->desk->queue->background_tasks->is_stopping,
        .submission = call->request->submission,
        .upload = call->background_task.subject,
        .priority = call->request->priority,
        .worker_count = call->workers_at_start,
    };
}

static bool check_job(struct call *call)
{
    struct admission admission = admission_of(call);
    return admission_check(&admission, &call->error);
}

static void tell_uploaded(struct call *call)
{
    call->reply->has_offset = true;
    call->reply->offset = upload_size(state_of(call), call->background_task.subject);
}

static bool take_bytes(struct call *call)
{
    bool ok =
        upload_append(state_of(call), call->background_task.subject, call->request, &call->error);
    tell_uploaded(call);
    return ok;
}

static bool was_submitted_by(const struct queued_job *job, const struct call *call)
{
    return strcmp(hash_format(job->entry.token).digits, call->request->submission->token) == 0;
}

static void tell_job(struct call *call, const struct queued_job *job)
{
    call->reply->job_id = memory_copy_string(hash_format(job->id).digits);
    call->reply->has_was_known = true;
    call->reply->was_known = !was_submitted_by(job, call);
}

static enum course begin_submit(struct call *call)
{
    enum course course = begin_admission(call);
    const struct queue *queue = call->desk->queue;
    call->removals_at_start = queue->removals;
    call->workers_at_start = dispatcher_worker_count(queue->dispatcher);
    for (size_t i = 0; course != COURSE_REFUSED && i < queue->count; i++) {
        if (was_submitted_by(queue->jobs[i], call)) {
            tell_job(call, queue->jobs[i]);
            return COURSE_ANSWERED;
        }
    }
    return course;
}

static bool admit_job(struct call *call)
{
    tell_uploaded(call);
    if (call->reply->offset < call->request->submission->rows_bytes) {
        return true;
    }

    struct admission admission = admission_of(call);
    if (!admission_admit(&admission, &call->job_id, &call->reply->header, &call->was_healed,
                         &call->error)) {
        return false;
    }
    call->loaded = queued_job_load(state_of(call), call->job_id);
    return true;
}

/* Puts the job that the call has read from its folder in the place of the one of that id, if any.
 */
static struct queued_job *adopt_loaded(struct call *call)
{
    struct queue *queue = call->desk->queue;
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
    struct queue *queue = call->desk->queue;
    struct queued_job *job = queue_get(queue, call->job_id);
    if (!call->loaded) {
        return;
    }

    /* A removal may have taken the job that was found there, or be about to drop the one that
     * was made. Then the client starts over. */
    bool may_be_gone =
        queue->removals != call->removals_at_start && !was_submitted_by(call->loaded, call);
    if (job ? background_tasks_have(queue->background_tasks, job->id) : may_be_gone) {
        call->reply->offset = 0;
        return;
    }

    /* If the folder of a known job was taken away, this submission has made it afresh. */
    if (!job || (!job->is_served && (call->was_healed || was_submitted_by(call->loaded, call)))) {
        job = adopt_loaded(call);
        log_write(LOG_LEVEL_INFO, "job %s was submitted, with priority %d",
                  hash_format(job->id).digits, job->entry.priority);
    }
    tell_job(call, job);
}

/* Fetching */

static enum course begin_fetch(struct call *call)
{
    if (!find_job(call)) {
        return COURSE_REFUSED;
    }
    if (call->request->offset > INT64_MAX) {
        error_set(&call->error, ERROR_BAD_INPUT, "the offset is out of range");
        return COURSE_REFUSED;
    }
    call->background_task.subject = own_subject(call);
    return COURSE_BACKGROUND_TASK;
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

static enum course begin_change(struct call *call)
{
    const struct queued_job *job = find_job(call);
    if (!job) {
        return COURSE_REFUSED;
    }
    call->was_unreadable = !job->header;
    return job->is_complete ? COURSE_ANSWERED : COURSE_BACKGROUND_TASK;
}

/* An entry holds nothing that a job cannot do without, so one that is damaged starts afresh. */
static void mend_entry(const struct call *call)
{
    struct error ignored;
    struct queue_entry entry;
    char *folder = state_job_folder(state_of(call), call->job_id);
    if (!queue_entry_read(folder, &entry, &ignored)) {
        queue_entry_write(folder, &call->entry, &ignored);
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
    if (call->request->has_priority) {
        call->entry.priority = call->request->priority;
    }

    char *folder = state_job_folder(state_of(call), call->job_id);
    bool ok =
        queue_entry_write(folder, &call->entry, &call->error) ||
        error_prefix(&call->error, "the job is unchanged (a paused one can be removed as it is)");
    free(folder);
    return ok;
}

static void adopt_entry(struct call *call)
{
    struct queued_job *job =
        call->loaded ? adopt_loaded(call) : queue_get(call->desk->queue, call->job_id);
    job->entry = call->entry;
    job->has_failed = job->seems_damaged = false;
    job->cause = (struct error){0};
    job->retry_ms = 0;
    log_write(LOG_LEVEL_INFO, "job %s was %s, with priority %d", hash_format(job->id).digits,
              job->entry.is_cancelled ? "cancelled" : "resumed", job->entry.priority);
}

static enum course begin_retry(struct call *call)
{
    struct queued_job *job = find_job(call);
    if (job && job->is_served) {
        queue_interrupt(call->desk->queue, job);
        return COURSE_DEFERRED;
    }
    return job ? COURSE_BACKGROUND_TASK : COURSE_REFUSED;
}

static bool retry_items(struct call *call)
{
    struct store *store = queue_open_store(state_of(call), call->job_id, &call->error);
    bool ok = store && (store_totals(store).failed == 0 || retry_failed_items(store, &call->error));
    store_close(store);
    return ok && read_again(call) && write_entry(call);
}

static enum course begin_remove(struct call *call)
{
    struct queued_job *job = find_job(call);
    if (!job) {
        /* A whole id that is gone was removed by an earlier copy of this request. */
        bool is_id = call->request->job_id && hash_parse(call->request->job_id, &call->job_id);
        return is_id ? COURSE_ANSWERED : COURSE_REFUSED;
    }

    /* A full disk has no room to record a cancellation, and this is the way to make some. */
    job->entry.is_cancelled |= queue_is_paused(call->desk->queue, job);
    if (!job->is_complete && !job->has_failed && !job->entry.is_cancelled) {
        error_set(&call->error, ERROR_BAD_INPUT, "job %s is unfinished; cancel it first",
                  hash_format(job->id).digits);
        return COURSE_REFUSED;
    }

    return job->is_served ? COURSE_DEFERRED : COURSE_BACKGROUND_TASK;
}

static bool remove_folder(struct call *call)
{
    return state_remove_job(state_of(call), call->job_id, &call->error);
}

static void drop_job(struct call *call)
{
    queue_drop(call->desk->queue, queue_get(call->desk->queue, call->job_id));
    log_write(LOG_LEVEL_INFO, "job %s was removed", hash_format(call->job_id).digits);
}

static const struct verb verbs[] = {
    [SHEAF__REQUEST__VERB__VERB_STATUS] = {answer_status, NULL, NULL},
    [SHEAF__REQUEST__VERB__VERB_CHECK] = {begin_admission, check_job, NULL},
    [SHEAF__REQUEST__VERB__VERB_UPLOAD] = {begin_upload, take_bytes, NULL},
    [SHEAF__REQUEST__VERB__VERB_SUBMIT] = {begin_submit, admit_job, enqueue_job},
    [SHEAF__REQUEST__VERB__VERB_FETCH_ROWS] = {begin_fetch, read_fetch_page, NULL},
    [SHEAF__REQUEST__VERB__VERB_FETCH_RESULTS] = {begin_fetch, read_fetch_page, NULL},
    [SHEAF__REQUEST__VERB__VERB_CANCEL] = {begin_change, write_entry, adopt_entry},
    [SHEAF__REQUEST__VERB__VERB_RESUME] = {begin_change, write_entry, adopt_entry},
    [SHEAF__REQUEST__VERB__VERB_RETRY] = {begin_retry, retry_items, adopt_entry},
    [SHEAF__REQUEST__VERB__VERB_REMOVE] = {begin_remove, remove_folder, drop_job},
    [SHEAF__REQUEST__VERB__VERB_DRAIN] = {answer_drain, NULL, NULL},
};

/* Sends the reply, and frees the call. */
static void conclude(struct call *call, enum course course)
{
    Sheaf__Error cause = SHEAF__ERROR__INIT;
    Sheaf__Reply reply = SHEAF__REPLY__INIT;
    if (course == COURSE_ANSWERED) {
        reply = *call->reply;
    } else if (course == COURSE_REFUSED) {
        cause.code = (char *)error_code_name(call->error.code);
        cause.message = call->error.message;
        reply.error = &cause;
    } else {
        reply.has_is_pending = reply.is_pending = true;
    }
    reply.has_number = true;
    reply.number = call->request->number;

    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_REPLY);
    envelope.reply = &reply;
    wire_send(call->desk->transport, call->client, &envelope);

    queued_job_free(call->loaded);
    sheaf__reply__free_unpacked(call->reply, NULL);
    sheaf__request__free_unpacked(call->request, NULL);
    free(call);
}

/* A job that is being served meets the damage itself, at the latest when it writes results.pb. */
static void heal_fetched(struct call *call)
{
    struct queued_job *job = queue_get(call->desk->queue, call->job_id);
    if (call->verb->work == read_fetch_page && job && job->is_complete &&
        queued_job_note_damage(job)) {
        error_set(&call->error, ERROR_DAMAGED,
                  "the daemon found the job damaged, and is healing it; fetch it again once it is "
                  "complete");
    }
}

static void work(struct background_task *background_task)
{
    struct call *call = (struct call *)background_task;
    call->ok = call->verb->work(call);
}

static void finish(struct background_task *background_task)
{
    struct call *call = (struct call *)background_task;
    if (call->ok && call->verb->end) {
        call->verb->end(call);
    }

    if (!call->ok && call->error.code == ERROR_DAMAGED) {
        heal_fetched(call);
    }

    /* What the daemon's own stop cut short, its successor does. */
    bool is_stopping = atomic_load(&call->desk->queue->background_tasks->is_stopping);
    enum course failure = is_stopping ? COURSE_DEFERRED : COURSE_REFUSED;
    conclude(call, call->ok ? COURSE_ANSWERED : failure);
}

void requests_handle(const struct desk *desk, peer_id client, const Sheaf__Request *request)
{
    struct call *call = memory_allocate(1, sizeof *call);
    *call = (struct call){
        .background_task = {.work = work, .finish = finish},
        .desk = desk,
        .client = client,
        .request = framing_copy(&request->base),
        .reply = memory_allocate(1, sizeof *call->reply),
    };
    sheaf__reply__init(call->reply);

    size_t position = (size_t)request->verb;
    if (position >= ARRAY_LENGTH(verbs) || !verbs[position].begin) {
        error_set(&call->error, ERROR_BAD_INPUT,
                  "the daemon, Sheaf " SHEAF_VERSION ", does not know this request");
        conclude(call, COURSE_REFUSED);
        return;
    }

    call->verb = &verbs[position];
    enum course course = call->verb->begin(call);
    if (course != COURSE_BACKGROUND_TASK) {
        conclude(call, course);
    } else if (!background_tasks_start(desk->queue->background_tasks, &call->background_task)) {
        conclude(call, COURSE_DEFERRED);
    }
}
