#include "daemon/service/job_verbs.h"

#include <stdlib.h>

#include "base/log.h"
#include "daemon/service/fetch_page.h"
#include "job/numerics.h"
#include "store/intake/retry.h"

/* Fetching */

/* The subject of a task that only reads, and so excludes only repeats of the same request. */
static struct hash own_subject(const struct call *call)
{
    return caller_own_hash(&call->caller, (struct hash){call->client, call->request->number});
}

static enum request_outcome begin_fetch(struct call *call)
{
    if (!call_find_job(call)) {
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
    char *folder = state_job_folder(call_state(call), call->job_id);
    uint64_t offset = call->request->offset;
    bool ok = call->request->verb == SHEAF__REQUEST__VERB__VERB_FETCH_ROWS
                  ? fetch_page_rows(folder, offset, call->reply, &call->error)
                  : fetch_page_results(folder, offset, call->reply, &call->error);
    free(folder);
    return ok;
}

/* A job that is being served meets the damage itself, at the latest when it writes results.pb. */
static void heal_fetched(struct call *call)
{
    struct queued_job *job = queue_get(call->context->queue, call->job_id);
    if (call->error.code == ERROR_DAMAGED && job && job->is_complete &&
        queued_job_note_damage(job)) {
        error_set(&call->error, ERROR_DAMAGED,
                  "the daemon found the job damaged, and is healing it; fetch it again once it is "
                  "complete");
    }
}

/* Cancelling, resuming and removing */

static enum request_outcome begin_change(struct call *call)
{
    const struct queued_job *job = call_find_job(call);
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
    char *folder = state_job_folder(call_state(call), call->job_id);
    if (!queue_entry_read(call_state(call), folder, &entry, &ignored)) {
        queue_entry_write(call_state(call), folder, &call->entry, &ignored);
    }
    free(folder);
}

static bool read_again(struct call *call)
{
    mend_entry(call);
    call->loaded = queued_job_load(call_state(call), call->job_id);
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
    if (!call_take_wishes(call)) {
        return false;
    }

    char *folder = state_job_folder(call_state(call), call->job_id);
    bool ok =
        queue_entry_write(call_state(call), folder, &call->entry, &call->error) ||
        error_prefix(&call->error, "the job is unchanged (a paused one can be removed as it is)");
    free(folder);
    return ok;
}

static void adopt_entry(struct call *call)
{
    struct queued_job *job =
        call->loaded ? call_adopt_loaded(call) : queue_get(call->context->queue, call->job_id);
    job->entry = call->entry;
    job->has_failed = job->seems_damaged = false;
    job->cause = (struct error){0};
    job->retry_ms = 0;
    log_write(LOG_LEVEL_INFO, "job %s was %s, with priority %d", hash_format(job->id).digits,
              job->entry.is_cancelled ? "cancelled" : "resumed", job->entry.priority);
}

static enum request_outcome begin_retry(struct call *call)
{
    struct queued_job *job = call_find_job(call);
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
    struct store *store = queue_open_store(call_state(call), call->job_id, &call->error);
    bool ok = store && retry_in_store(store, &call->error);
    store_close(store);
    return ok && read_again(call) && write_entry(call);
}

static enum request_outcome begin_remove(struct call *call)
{
    struct queued_job *job = call_find_job(call);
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
    return state_remove_job(call_state(call), call->job_id, &call->error);
}

static void drop_job(struct call *call)
{
    queue_drop(call->context->queue, queue_get(call->context->queue, call->job_id));
    log_write(LOG_LEVEL_INFO, "job %s was removed", hash_format(call->job_id).digits);
}

const struct verb verb_fetch_rows = {
    .action = "fetch_rows", .begin = begin_fetch, .work = read_fetch_page, .fail = heal_fetched};
const struct verb verb_fetch_results = {
    .action = "fetch_results", .begin = begin_fetch, .work = read_fetch_page, .fail = heal_fetched};
const struct verb verb_cancel = {
    .action = "cancel", .begin = begin_change, .work = write_entry, .end = adopt_entry};
const struct verb verb_resume = {
    .action = "resume", .begin = begin_change, .work = write_entry, .end = adopt_entry};
const struct verb verb_retry = {
    .action = "retry", .begin = begin_retry, .work = retry_items, .end = adopt_entry};
const struct verb verb_remove = {
    .action = "remove", .begin = begin_remove, .work = remove_folder, .end = drop_job};
