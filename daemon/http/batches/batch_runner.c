#include "daemon/http/batches/batch_runner.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "daemon/http/batches/batch_end.h"
#include "daemon/http/batches/batch_job.h"
#include "daemon/http/batches/batch_start.h"
#include "daemon/http/batches/catalog.h"
#include "daemon/http/batches/record.h"
#include "daemon/http/batches/stored_file.h"
#include "daemon/service/background_tasks.h"

enum {
    /* Starting a large batch takes minutes, so the other tasks are kept for quicker steps. */
    STARTS_AT_ONCE = BACKGROUND_TASKS_AT_ONCE / 4,

    ROUND_MS = 100,
    RETRY_MS = 5 * 1000,
    STOP_PATIENCE_MS = 3 * 1000,
};

struct batch_runner {
    const struct http_site *site;
    pthread_t thread;
    struct background_tasks tasks;
    json_t *setbacks; /* by a record's id: the "cause" of its last failure, and its "retry_ms" */
};

typedef bool step_function(struct batch_runner *runner, const json_t *record, struct error *error);

struct step {
    struct background_task task;
    struct batch_runner *runner;
    step_function *function;
    json_t *record;
    bool ok;
    struct error error;
};

static bool remove_file(struct batch_runner *runner, const json_t *file, struct error *error)
{
    struct caller owner = batch_job_owner(runner->site, file);
    owner.via = "expiry";
    return stored_file_remove(runner->site, &owner, file, error);
}

static bool start_job(struct batch_runner *runner, const json_t *batch, struct error *error)
{
    return batch_start(runner->site, batch, &runner->tasks.is_stopping, error);
}

static bool cancel_job(struct batch_runner *runner, const json_t *batch, struct error *error)
{
    struct caller owner = batch_job_owner(runner->site, batch);
    owner.via = record_says(batch, "status", "cancelling") ? owner.via : "expiry";
    return batch_job_ask(runner->site, &owner, batch, SHEAF__REQUEST__VERB__VERB_CANCEL, error);
}

static bool end_batch(struct batch_runner *runner, const json_t *batch, struct error *error)
{
    return batch_end(runner->site, batch, error);
}

/* NULL while there is only waiting to do. */
static step_function *next_step(const json_t *record)
{
    const json_t *job = record_extras(record);
    if (record_says(record, "object", RECORD_FILE)) {
        return remove_file;
    }
    if (!record_text(job, "job")) {
        return start_job;
    }
    if (batch_end_is_due(record)) {
        return end_batch;
    }

    bool is_wanted = !record_says(record, "status", "cancelling") && !record_has_expired(record);
    return is_wanted || record_says(job, "state", "stopping") ? NULL : cancel_job;
}

static void work(struct background_task *task)
{
    struct step *step = (struct step *)task;
    step->ok = step->function(step->runner, step->record, &step->error);
}

/* A cause is logged only when it is new. */
static void note_setback(struct batch_runner *runner, const char *id, const struct error *error)
{
    if (!atomic_load(&runner->tasks.is_stopping) &&
        !record_says(json_object_get(runner->setbacks, id), "cause", error->message)) {
        log_write(LOG_LEVEL_WARNING, "%s waits, and is tried again: %s", id, error->message);
    }
    json_object_set_new(runner->setbacks, id,
                        json_pack("{so sI}", "cause", json_string_nocheck(error->message),
                                  "retry_ms", (json_int_t)(clock_now_ms() + RETRY_MS)));
}

static void finish(struct background_task *task)
{
    struct step *step = (struct step *)task;
    const char *id = record_text(step->record, "id");
    if (step->ok) {
        json_object_del(step->runner->setbacks, id);
    } else {
        note_setback(step->runner, id, &step->error);
    }
    json_decref(step->record);
    free(step);
}

static void start_step(struct batch_runner *runner, json_t *record)
{
    step_function *function = next_step(record);
    const json_t *setback = json_object_get(runner->setbacks, record_text(record, "id"));
    if (!function || clock_now_ms() < (uint64_t)record_number(setback, "retry_ms")) {
        return;
    }

    bool is_start = function == start_job;
    if (is_start && runner->tasks.count >= STARTS_AT_ONCE) {
        return;
    }

    /* An owner has one start and one other step at a time. */
    const char *owner = record_text(record, "owner");
    struct hash subject = hash_chain_number(hash_bytes(owner, strlen(owner)), is_start);

    struct step *step = memory_allocate(1, sizeof *step);
    *step = (struct step){
        .task = {.work = work, .finish = finish, .subject = subject},
        .runner = runner,
        .function = function,
        .record = json_incref(record),
    };
    if (!background_tasks_start(&runner->tasks, &step->task)) {
        json_decref(record);
        free(step);
    }
}

/* A step holds its subject until it is collected, which is before the records are read. So no
 * step starts from a record that an earlier one has changed. Returns how long to rest. */
static int make_round(struct batch_runner *runner)
{
    background_tasks_collect(&runner->tasks);

    struct error error;
    json_t *records = catalog_list_due(runner->site->catalog, &error);
    if (!records) {
        note_setback(runner, "every batch", &error);
        return RETRY_MS;
    }

    size_t count = json_array_size(records);
    if (batch_job_add_progress(runner->site, records, &error)) {
        for (size_t i = 0; i < count; i++) {
            start_step(runner, json_array_get(records, i));
        }
    }
    json_decref(records);

    /* A round takes time of the daemon's loop for each batch. */
    return ROUND_MS + (int)count;
}

static void *run(void *context)
{
    struct batch_runner *runner = context;
    for (int rest_ms = 0;; rest_ms = make_round(runner)) {
        poll(&(struct pollfd){.fd = runner->tasks.wake_fd, .events = POLLIN}, 1, rest_ms);
        if (atomic_load(&runner->tasks.is_stopping)) {
            return NULL;
        }
    }
}

static void destroy(struct batch_runner *runner)
{
    json_decref(runner->setbacks);
    free(runner);
}

struct batch_runner *batch_runner_start(const struct http_site *site, struct error *error)
{
    struct batch_runner *runner = memory_allocate(1, sizeof *runner);
    runner->site = site;
    runner->setbacks = json_object();
    if (!background_tasks_open(&runner->tasks, error)) {
        destroy(runner);
        return NULL;
    }

    if (!thread_start_without_signals(&runner->thread, run, runner)) {
        error_set_errno(error, "starting a thread");
        background_tasks_close(&runner->tasks, 0);
        destroy(runner);
        return NULL;
    }
    return runner;
}

bool batch_runner_stop(struct batch_runner *runner)
{
    if (!runner) {
        return true;
    }

    atomic_store(&runner->tasks.is_stopping, true);
    eventfd_write(runner->tasks.wake_fd, 1);
    pthread_join(runner->thread, NULL);

    bool is_quiet = background_tasks_close(&runner->tasks, STOP_PATIENCE_MS);
    if (is_quiet) {
        destroy(runner);
    }
    return is_quiet;
}
