#include "daemon/service/requests.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/service/admission.h"
#include "daemon/service/excerpt.h"
#include "daemon/service/overview.h"
#include "daemon/service/upload.h"
#include "proto/framing.h"
#include "proto/wire.h"

enum {
    /* The other errands are kept for the queue itself, and for requests that end quickly. */
    SLOW_ERRAND_LIMIT = ERRANDS_AT_ONCE / 4
};

/* One request, from its arrival to its reply. */
struct task {
    struct errand errand;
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
    uint64_t removals_at_start;
    size_t workers_at_start;
};

enum course {
    COURSE_ANSWERED,
    COURSE_REFUSED,  /* with the task's error */
    COURSE_DEFERRED, /* the client will ask again */
    COURSE_ERRAND,   /* on the errand's subject */
};

struct verb {
    enum course (*begin)(struct task *task);
    bool (*work)(struct task *task); /* on a thread, so it leaves the queue alone */
    void (*end)(struct task *task);  /* optional; after work that succeeded */
};

static const struct state *state_of(const struct task *task)
{
    return task->desk->queue->state;
}

static struct queued_job *find_job(struct task *task)
{
    struct queued_job *job = queue_find(task->desk->queue, task->request->job_id, &task->error);
    if (job) {
        task->job_id = task->errand.subject = job->id;
        task->entry = job->entry;
    }
    return job;
}

/* For errands that only read: they exclude nothing but their own repetitions. */
static struct hash own_subject(const struct task *task)
{
    return hash_chain_number((struct hash){.low = task->client}, task->request->number);
}

static enum course answer_status(struct task *task)
{
    const struct queued_job *job = NULL;
    if (task->request->job_id && !(job = find_job(task))) {
        return COURSE_REFUSED;
    }

    const struct queue *queue = task->desk->queue;
    json_t *status = job ? overview_of_job(queue, job) : overview_of_queue(queue);
    task->reply->status_json = json_to_text(status);
    json_decref(status);
    return COURSE_ANSWERED;
}

static enum course answer_drain(struct task *task)
{
    const char *name = task->request->worker ? task->request->worker : "";
    if (dispatcher_drain_worker(task->desk->queue->dispatcher, name) > 0) {
        return COURSE_ANSWERED;
    }
    error_set(&task->error, ERROR_BAD_INPUT,
              "the daemon has no worker \"%.200s\"; `sheaf status` lists their names", name);
    return COURSE_REFUSED;
}

/* Submitting */

static enum course begin_upload(struct task *task)
{
    return upload_name(task->request->submission, &task->errand.subject, &task->error)
               ? COURSE_ERRAND
               : COURSE_REFUSED;
}

static enum course begin_admission(struct task *task)
{
    enum course course = begin_upload(task);
    bool is_crowded = task->desk->queue->errands->count >= SLOW_ERRAND_LIMIT;
    return course == COURSE_ERRAND && is_crowded ? COURSE_DEFERRED : course;
}

static struct admission admission_of(const struct task *task)
{
    return (struct admission){
        .state = state_of(task),
        .roots = task->desk->roots,
        .is_stopping = &task->desk->queue->errands->is_stopping,
        .submission = task->request->submission,
        .upload = task->errand.subject,
        .priority = task->request->priority,
        .worker_count = task->workers_at_start,
    };
}

static bool check_job(struct task *task)
{
    struct admission admission = admission_of(task);
    return admission_check(&admission, &task->error);
}

static void tell_uploaded(struct task *task)
{
    task->reply->has_offset = true;
    task->reply->offset = upload_size(state_of(task), task->errand.subject);
}

static bool take_bytes(struct task *task)
{
    bool ok = upload_append(state_of(task), task->errand.subject, task->request, &task->error);
    tell_uploaded(task);
    return ok;
}

static bool was_submitted_by(const struct queued_job *job, const struct task *task)
{
    return strcmp(hash_format(job->entry.token).digits, task->request->submission->token) == 0;
}

static void tell_job(struct task *task, const struct queued_job *job)
{
    task->reply->job_id = memory_copy_string(hash_format(job->id).digits);
    task->reply->has_was_known = true;
    task->reply->was_known = !was_submitted_by(job, task);
}

static enum course begin_submit(struct task *task)
{
    enum course course = begin_admission(task);
    const struct queue *queue = task->desk->queue;
    task->removals_at_start = queue->removals;
    task->workers_at_start = dispatcher_worker_count(queue->dispatcher);
    for (size_t i = 0; course != COURSE_REFUSED && i < queue->count; i++) {
        if (was_submitted_by(queue->jobs[i], task)) {
            tell_job(task, queue->jobs[i]);
            return COURSE_ANSWERED;
        }
    }
    return course;
}

static bool admit_job(struct task *task)
{
    tell_uploaded(task);
    if (task->reply->offset < task->request->submission->rows_bytes) {
        return true;
    }

    struct admission admission = admission_of(task);
    if (!admission_admit(&admission, &task->job_id, &task->error)) {
        return false;
    }
    task->loaded = queued_job_load(state_of(task), task->job_id);
    return true;
}

static void enqueue_job(struct task *task)
{
    struct queue *queue = task->desk->queue;
    struct queued_job *job = queue_get(queue, task->job_id);
    if (!task->loaded) {
        return;
    }

    /* A removal may have taken the job that was found there, or be about to drop the one that
     * was made. Then the client starts over. */
    bool may_be_gone =
        queue->removals != task->removals_at_start && !was_submitted_by(task->loaded, task);
    if (job ? errands_have(queue->errands, job->id) : may_be_gone) {
        task->reply->offset = 0;
        return;
    }

    if (!job) {
        job = task->loaded;
        task->loaded = NULL;
        queue_add(queue, job);
        log_write(LOG_LEVEL_INFO, "job %s was submitted, with priority %d",
                  hash_format(job->id).digits, job->entry.priority);
    }
    tell_job(task, job);
}

/* Fetching */

static enum course begin_fetch(struct task *task)
{
    if (!find_job(task)) {
        return COURSE_REFUSED;
    }
    if (task->request->offset > INT64_MAX) {
        error_set(&task->error, ERROR_BAD_INPUT, "the offset is out of range");
        return COURSE_REFUSED;
    }
    task->errand.subject = own_subject(task);
    return COURSE_ERRAND;
}

static bool read_excerpt(struct task *task)
{
    char *folder = state_job_folder(state_of(task), task->job_id);
    uint64_t offset = task->request->offset;
    bool ok = task->request->verb == SHEAF__REQUEST__VERB__VERB_FETCH_ROWS
                  ? excerpt_rows(folder, offset, task->reply, &task->error)
                  : excerpt_results(folder, offset, task->reply, &task->error);
    free(folder);
    return ok;
}

/* Cancelling, resuming and removing */

static enum course begin_change(struct task *task)
{
    const struct queued_job *job = find_job(task);
    if (!job) {
        return COURSE_REFUSED;
    }
    if (!job->header) {
        task->error = job->cause;
        error_prefix(&task->error, "the job can only be removed");
        return COURSE_REFUSED;
    }

    task->entry.is_cancelled = task->request->verb == SHEAF__REQUEST__VERB__VERB_CANCEL;
    if (task->request->has_priority) {
        task->entry.priority = task->request->priority;
    }
    return job->is_complete ? COURSE_ANSWERED : COURSE_ERRAND;
}

static bool write_entry(struct task *task)
{
    char *folder = state_job_folder(state_of(task), task->job_id);
    bool ok =
        queue_entry_write(folder, &task->entry, &task->error) ||
        error_prefix(&task->error, "the job is unchanged (a paused one can be removed as it is)");
    free(folder);
    return ok;
}

static void adopt_entry(struct task *task)
{
    struct queued_job *job = queue_get(task->desk->queue, task->job_id);
    job->entry = task->entry;
    job->has_failed = false;
    job->cause = (struct error){0};
    job->retry_ms = 0;
    log_write(LOG_LEVEL_INFO, "job %s was %s, with priority %d", hash_format(job->id).digits,
              job->entry.is_cancelled ? "cancelled" : "resumed", job->entry.priority);
}

static enum course begin_remove(struct task *task)
{
    struct queued_job *job = find_job(task);
    if (!job) {
        /* A whole id that is gone was removed by an earlier copy of this request. */
        bool is_id = task->request->job_id && hash_parse(task->request->job_id, &task->job_id);
        return is_id ? COURSE_ANSWERED : COURSE_REFUSED;
    }

    /* A full disk has no room to record a cancellation, and this is the way to make some. */
    job->entry.is_cancelled |= queue_is_paused(task->desk->queue, job);
    if (!job->is_complete && !job->has_failed && !job->entry.is_cancelled) {
        error_set(&task->error, ERROR_BAD_INPUT, "job %s is unfinished; cancel it first",
                  hash_format(job->id).digits);
        return COURSE_REFUSED;
    }

    return job->is_served ? COURSE_DEFERRED : COURSE_ERRAND;
}

static bool remove_folder(struct task *task)
{
    return state_remove_job(state_of(task), task->job_id, &task->error);
}

static void drop_job(struct task *task)
{
    queue_drop(task->desk->queue, queue_get(task->desk->queue, task->job_id));
    log_write(LOG_LEVEL_INFO, "job %s was removed", hash_format(task->job_id).digits);
}

static const struct verb verbs[] = {
    [SHEAF__REQUEST__VERB__VERB_STATUS] = {answer_status, NULL, NULL},
    [SHEAF__REQUEST__VERB__VERB_CHECK] = {begin_admission, check_job, NULL},
    [SHEAF__REQUEST__VERB__VERB_UPLOAD] = {begin_upload, take_bytes, NULL},
    [SHEAF__REQUEST__VERB__VERB_SUBMIT] = {begin_submit, admit_job, enqueue_job},
    [SHEAF__REQUEST__VERB__VERB_FETCH_ROWS] = {begin_fetch, read_excerpt, NULL},
    [SHEAF__REQUEST__VERB__VERB_FETCH_RESULTS] = {begin_fetch, read_excerpt, NULL},
    [SHEAF__REQUEST__VERB__VERB_CANCEL] = {begin_change, write_entry, adopt_entry},
    [SHEAF__REQUEST__VERB__VERB_RESUME] = {begin_change, write_entry, adopt_entry},
    [SHEAF__REQUEST__VERB__VERB_REMOVE] = {begin_remove, remove_folder, drop_job},
    [SHEAF__REQUEST__VERB__VERB_DRAIN] = {answer_drain, NULL, NULL},
};

/* Sends the reply, and frees the task. */
static void conclude(struct task *task, enum course course)
{
    Sheaf__Error cause = SHEAF__ERROR__INIT;
    Sheaf__Reply reply = SHEAF__REPLY__INIT;
    if (course == COURSE_ANSWERED) {
        reply = *task->reply;
    } else if (course == COURSE_REFUSED) {
        cause.code = (char *)error_code_name(task->error.code);
        cause.message = task->error.message;
        reply.error = &cause;
    } else {
        reply.has_is_pending = reply.is_pending = true;
    }
    reply.has_number = true;
    reply.number = task->request->number;

    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_REPLY);
    envelope.reply = &reply;
    wire_send(task->desk->transport, task->client, &envelope);

    queued_job_free(task->loaded);
    sheaf__reply__free_unpacked(task->reply, NULL);
    sheaf__request__free_unpacked(task->request, NULL);
    free(task);
}

static void work(struct errand *errand)
{
    struct task *task = (struct task *)errand;
    task->ok = task->verb->work(task);
}

static void finish(struct errand *errand)
{
    struct task *task = (struct task *)errand;
    if (task->ok && task->verb->end) {
        task->verb->end(task);
    }

    /* What the daemon's own stop cut short, its successor does. */
    bool is_stopping = atomic_load(&task->desk->queue->errands->is_stopping);
    enum course failure = is_stopping ? COURSE_DEFERRED : COURSE_REFUSED;
    conclude(task, task->ok ? COURSE_ANSWERED : failure);
}

void requests_handle(const struct desk *desk, peer_id client, const Sheaf__Request *request)
{
    struct task *task = memory_allocate(1, sizeof *task);
    *task = (struct task){
        .errand = {.work = work, .finish = finish},
        .desk = desk,
        .client = client,
        .request = framing_copy(&request->base),
        .reply = memory_allocate(1, sizeof *task->reply),
    };
    sheaf__reply__init(task->reply);

    size_t position = (size_t)request->verb;
    if (position >= ARRAY_LENGTH(verbs) || !verbs[position].begin) {
        error_set(&task->error, ERROR_BAD_INPUT,
                  "the daemon, Sheaf " SHEAF_VERSION ", does not know this request");
        conclude(task, COURSE_REFUSED);
        return;
    }

    task->verb = &verbs[position];
    enum course course = task->verb->begin(task);
    if (course != COURSE_ERRAND) {
        conclude(task, course);
    } else if (!errands_start(desk->queue->errands, &task->errand)) {
        conclude(task, COURSE_DEFERRED);
    }
}
