#include "daemon/service/queue.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/service/places.h"
#include "job/numerics.h"
#include "store/file_names.h"
#include "store/folder_lock.h"
#include "store/heal/heal.h"
#include "store/status.h"

enum {
    SET_ASIDE_MS = 60 * 1000,

    REOPEN_MS = 5 * 1000,
    SHORTEST_ID_DIGITS = 4,
};

/* The daemon has only the rows that are in the folder. */
static bool heal(const char *folder, bool *was_damaged, struct error *error)
{
    struct intake_options options = {.rows_are_stored = true};
    return heal_if_damaged(folder, (struct row_source){0}, &options, was_damaged, error);
}

static json_t *read_status(const char *folder, struct error *error)
{
    json_t *status = status_read(folder, error);
    return status || !heal(folder, NULL, error) ? status : status_read(folder, error);
}

bool queued_job_note_damage(struct queued_job *job)
{
    if (job->seems_damaged) {
        return false;
    }
    job->seems_damaged = true;
    job->is_complete = job->has_failed = false;
    job->retry_ms = 0;
    return true;
}

struct queued_job *queued_job_load(const struct state *state, struct hash id)
{
    struct queued_job *job = memory_allocate(1, sizeof *job);
    job->id = id;

    char *folder = state_job_folder(state, id);
    char *results = memory_format("%s/" RESULTS_FILE, folder);
    json_t *status = queue_entry_read(state, folder, &job->entry, &job->cause)
                         ? read_status(folder, &job->cause)
                         : NULL;
    if (status) {
        job->cause = (struct error){0};
        job->header = json_incref(json_object_get(status, "header"));
        job->totals = status_totals(status);
        job->is_complete = job->totals.done == job->totals.total && file_exists(results);
    }
    job->has_failed = !status;

    json_decref(status);
    free(results);
    free(folder);
    return job;
}

void queued_job_free(struct queued_job *job)
{
    if (job) {
        json_decref(job->header);
        free(job);
    }
}

bool queued_job_check_numerics(const struct queued_job *job, struct error *error)
{
    const json_t *stored = json_object_get(json_object_get(job->header, "seal"), "numerics");
    if (!stored || job->totals.done == job->totals.total) {
        return true;
    }

    Sheaf__NumericsClass numerics = SHEAF__NUMERICS_CLASS__INIT;
    numerics.backend = (char *)json_string_value(json_object_get(stored, "backend"));
    numerics.precision = (char *)json_string_value(json_object_get(stored, "precision"));
    numerics.version = (uint32_t)json_integer_value(json_object_get(stored, "version"));
    return numerics_check(&numerics, error);
}

static void log_failure(const struct queued_job *job)
{
    log_write(LOG_LEVEL_ERROR, "job %s: %s", hash_format(job->id).digits, job->cause.message);
}

void queue_add(struct queue *queue, struct queued_job *job)
{
    queue->jobs =
        memory_grow(queue->jobs, &queue->capacity, queue->count + 1, sizeof(struct queued_job *));

    size_t position = queue->count++;
    while (position > 0 &&
           queue->jobs[position - 1]->entry.submitted_ms > job->entry.submitted_ms) {
        queue->jobs[position] = queue->jobs[position - 1];
        position--;
    }
    queue->jobs[position] = job;

    if (job->has_failed) {
        log_failure(job);
    }
}

bool queue_load(struct queue *queue, struct error *error)
{
    size_t count = 0;
    struct hash *ids = state_list_jobs(queue->state, &count, error);
    if (!ids) {
        return false;
    }

    for (size_t i = 0; i < count; i++) {
        queue_add(queue, queued_job_load(queue->state, ids[i]));
    }
    free(ids);
    return true;
}

void queue_free(struct queue *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        queued_job_free(queue->jobs[i]);
    }
    free(queue->jobs);
}

void queue_drop(struct queue *queue, struct queued_job *job)
{
    assert(!job->is_served);
    size_t kept = 0;
    for (size_t i = 0; i < queue->count; i++) {
        if (queue->jobs[i] != job) {
            queue->jobs[kept++] = queue->jobs[i];
        }
    }
    queue->count = kept;
    queue->removals++;
    queued_job_free(job);
}

bool queue_is_paused(const struct queue *queue, const struct queued_job *job)
{
    if (!job->is_served) {
        return !job->has_failed && job->cause.code != ERROR_NONE;
    }

    struct job_report report;
    return dispatcher_find_job(queue->dispatcher, hash_format(job->id).digits, &report) &&
           report.state == JOB_PAUSED;
}

void queue_interrupt(struct queue *queue, struct queued_job *job)
{
    job->retry_ms = clock_now_ms() + REOPEN_MS;
    dispatcher_withdraw_job(queue->dispatcher, hash_format(job->id).digits);
}

struct queued_job *queue_get(const struct queue *queue, struct hash id)
{
    for (size_t i = 0; i < queue->count; i++) {
        if (hash_equal(queue->jobs[i]->id, id)) {
            return queue->jobs[i];
        }
    }
    return NULL;
}

struct queued_job *queue_find(const struct queue *queue, const struct caller *caller,
                              const char *text, struct error *error)
{
    size_t length = text ? strlen(text) : 0;
    if (length < SHORTEST_ID_DIGITS || strspn(text, "0123456789abcdef") != length) {
        error_set(error, ERROR_BAD_INPUT,
                  "\"%.64s\" is not a job's id, nor its first %d or more digits", text ? text : "",
                  SHORTEST_ID_DIGITS);
        return NULL;
    }

    struct queued_job *found = NULL;
    for (size_t i = 0; i < queue->count; i++) {
        if (strncmp(hash_format(queue->jobs[i]->id).digits, text, length) != 0 ||
            !caller_may_access(caller, queue->jobs[i]->entry.owner)) {
            continue;
        }
        if (found) {
            error_set(error, ERROR_BAD_INPUT, "several jobs' ids begin with %s", text);
            return NULL;
        }
        found = queue->jobs[i];
    }

    if (!found) {
        error_set(error, ERROR_BAD_INPUT, "the daemon has no job %.64s", text);
    }
    return found;
}

struct opening {
    struct background_task task;
    struct queue *queue;
    struct queued_job *job;
    struct store *store;
    struct error error;
    bool was_healed;
    bool is_broken; /* so waiting would not help */
};

static struct store *open_job(const char *folder, struct hash id, struct error *error)
{
    if (!file_exists(folder)) {
        error_set(error, ERROR_DAMAGED, "%s is gone", folder);
        return NULL;
    }

    struct store *store = store_open(folder, error);
    const Sheaf__JobHeader *header = store ? store_header(store) : NULL;
    if (store && (!header || strcmp(header->seal->job_id, hash_format(id).digits) != 0)) {
        error_set(error, ERROR_DAMAGED, "%s does not hold the job of that id", folder);
        store_close(store);
        return NULL;
    }
    return store;
}

struct store *queue_open_store(const struct state *state, struct hash id, struct error *error)
{
    char *folder = state_job_folder(state, id);
    struct store *store = heal(folder, NULL, error) ? open_job(folder, id, error) : NULL;
    free(folder);
    return store;
}

static void open_store(struct background_task *task)
{
    struct opening *opening = (struct opening *)task;
    char *folder = state_job_folder(opening->queue->state, task->subject);
    if (heal(folder, &opening->was_healed, &opening->error)) {
        opening->store = open_job(folder, task->subject, &opening->error);
    }

    /* No worker could help with it, so the job fails instead of waiting for one. */
    struct store *store = opening->store;
    if (store && !store_is_complete(store) &&
        !numerics_check(store_header(store)->seal->numerics, &opening->error)) {
        store_close(store);
        opening->store = NULL;
    }

    enum error_code code = opening->store ? ERROR_NONE : opening->error.code;
    opening->is_broken =
        code == ERROR_DAMAGED || (code == ERROR_BAD_INPUT && !folder_lock_is_present(folder));
    free(folder);
}

static struct job_options options_for(const struct queue *queue, const struct queued_job *job)
{
    struct job_options options = {
        .priority = job->entry.shared_priority,
        .own_priority = job->entry.priority,
        .worker_tags = job->entry.worker_tags,
        .expected_workers = dispatcher_worker_count(queue->dispatcher),
        .writes_results = true,
        .closes_store = true,
    };
    memcpy(options.owner, job->entry.owner, sizeof options.owner);
    return options;
}

static void serve_store(struct background_task *task)
{
    struct opening *opening = (struct opening *)task;
    struct queued_job *job = opening->job;
    struct dispatcher *dispatcher = opening->queue->dispatcher;
    struct job_options options = options_for(opening->queue, job);

    job->seems_damaged &= !opening->was_healed;
    job->is_served =
        opening->store && dispatcher_add_job(dispatcher, opening->store, &options, &opening->error);
    if (job->is_served) {
        job->cause = (struct error){0};
        job->retry_ms = 0;
    } else if (opening->is_broken) {
        job->has_failed = true;
        job->cause = opening->error;
        log_failure(job);
    } else {
        if (strcmp(job->cause.message, opening->error.message) != 0) {
            log_write(LOG_LEVEL_WARNING, "job %s is paused: %s", hash_format(job->id).digits,
                      opening->error.message);
        }
        job->cause = opening->error;
        job->retry_ms = clock_now_ms() + REOPEN_MS;
        store_close(opening->store);
    }
    free(opening);
}

static void reconcile_served(struct queue *queue, struct queued_job *job)
{
    struct hash_text id = hash_format(job->id);
    struct job_report report;
    bool is_listed = dispatcher_find_job(queue->dispatcher, id.digits, &report);
    assert(is_listed);

    if (job_state_has_ended(report.state)) {
        job->totals = report.totals;
        job->is_served = false;
        job->is_complete = report.state == JOB_COMPLETE;
        job->has_failed = report.state == JOB_FAILED;
        job->cause = report.cause;
        dispatcher_forget_job(queue->dispatcher, id.digits);
        if (job->has_failed && job->cause.code == ERROR_DAMAGED) {
            queued_job_note_damage(job);
        }
    } else if (job->entry.is_cancelled) {
        dispatcher_withdraw_job(queue->dispatcher, id.digits);
    } else {
        struct job_options options = options_for(queue, job);
        dispatcher_update_job(queue->dispatcher, id.digits, &options);
    }
}

/* The jobs that the dispatcher has, in its order. */
struct open_jobs {
    struct open_job *items;
    struct queued_job **jobs;
    size_t count;
    bool has_stopping;
};

static struct open_jobs list_open_jobs(const struct queue *queue)
{
    size_t listed = dispatcher_job_count(queue->dispatcher);
    struct open_jobs open = {.items = memory_allocate(listed, sizeof *open.items),
                             .jobs = memory_allocate(listed, sizeof(struct queued_job *))};

    for (size_t i = 0; i < listed; i++) {
        struct job_report report = dispatcher_job_at(queue->dispatcher, i);
        struct hash id;
        struct queued_job *job = hash_parse(report.id, &id) ? queue_get(queue, id) : NULL;
        if (job) {
            open.jobs[open.count] = job;
            places_append(open.items, open.count++, &job->entry, report.state == JOB_UNSERVABLE);
            open.has_stopping |= report.state == JOB_STOPPING;
        }
    }
    return open;
}

static void set_one_aside(struct queue *queue, const struct open_jobs *open)
{
    size_t weakest = places_find_weakest(open->items, open->count);
    struct queued_job *job = open->jobs[weakest];
    if (open->items[weakest].is_unservable) {
        job->retry_ms = clock_now_ms() + SET_ASIDE_MS;
    }
    dispatcher_withdraw_job(queue->dispatcher, hash_format(job->id).digits);
}

/* Among jobs with as many ahead of them. One that has been tried comes after those that have not.
 */
static bool goes_before(const struct queued_job *a, const struct queued_job *b)
{
    if (a->entry.shared_priority != b->entry.shared_priority) {
        return a->entry.shared_priority > b->entry.shared_priority;
    }
    if (a->entry.priority != b->entry.priority && strcmp(a->entry.owner, b->entry.owner) == 0) {
        return a->entry.priority > b->entry.priority;
    }
    return a->retry_ms < b->retry_ms;
}

static bool wants_serving(const struct queued_job *job, uint64_t now_ms)
{
    return !job->is_served && !job->is_complete && !job->has_failed && !job->entry.is_cancelled &&
           now_ms >= job->retry_ms;
}

/* The best of the waiting jobs that have a right to a place, or NULL. */
static struct queued_job *find_next(const struct queue *queue, const struct open_jobs *open)
{
    uint64_t now_ms = clock_now_ms();
    struct queued_job *next = NULL;
    size_t fewest_ahead = PLACES_SERVED;

    for (size_t i = 0; i < queue->count; i++) {
        struct queued_job *job = queue->jobs[i];
        if (!wants_serving(job, now_ms)) {
            continue;
        }

        size_t ahead = places_count_ahead(open->items, open->count, &job->entry);
        if (ahead < fewest_ahead || (next && ahead == fewest_ahead && goes_before(job, next))) {
            fewest_ahead = ahead;
            next = job;
        }
    }
    return next;
}

/* One at a time, so that they reach the dispatcher in order and its count of them is true. */
static void start_next(struct queue *queue)
{
    struct open_jobs open = list_open_jobs(queue);
    struct queued_job *next = find_next(queue, &open);
    bool is_full = open.count >= PLACES_OPEN;
    if (next && is_full && !open.has_stopping) {
        set_one_aside(queue, &open);
    }
    free(open.items);
    free(open.jobs);
    if (!next || is_full) {
        return;
    }

    struct opening *opening = memory_allocate(1, sizeof *opening);
    *opening = (struct opening){
        .task = {.work = open_store, .finish = serve_store, .subject = next->id},
        .queue = queue,
        .job = next,
    };
    if (!background_tasks_start(queue->tasks, &opening->task)) {
        free(opening);
    }
}

void queue_reconcile(struct queue *queue)
{
    for (size_t i = 0; i < queue->count; i++) {
        if (queue->jobs[i]->is_served) {
            reconcile_served(queue, queue->jobs[i]);
        }
    }
    start_next(queue);
}
