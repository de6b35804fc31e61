#include "daemon/dispatch/dispatcher.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "daemon/dispatch/assignment.h"
#include "daemon/dispatch/endless_jobs.h"
#include "daemon/dispatch/job_driver.h"
#include "daemon/dispatch/routing.h"
#include "daemon/dispatch/shares.h"
#include "daemon/dispatch/store_thread.h"
#include "transport/wire.h"

enum {
    /* Polling the jobs visits every worker, so a burst of messages causes only one such round. */
    ROUND_MS = 2,
    IDLE_WAIT_MS = 100,
    REVIEW_MS = 250,
    DEFAULT_SLICE_MS = 60 * 1000,

    /* A result is copied on its way, from message to store to SQLite's cache, so the memory that
     * results take is about three times this. */
    DEFAULT_RESULT_LIMIT_BYTES = 16 << 20,

    NS_PER_MS = 1000 * 1000,
};

/* The list of jobs */

static void append(struct job_list *list, struct active_job *job)
{
    list->items =
        memory_grow(list->items, &list->capacity, list->count + 1, sizeof(struct active_job *));
    list->items[list->count++] = job;
}

static void clear(struct job_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        shares_leave(list->items[i]);
        job_driver_destroy(list->items[i]);
    }
    free(list->items);
    *list = (struct job_list){0};
}

void dispatcher_add_job_store(struct dispatcher *dispatcher, struct job_store *store,
                              const struct job_options *options)
{
    uint64_t first_lease = (uint64_t)dispatcher->lease_prefix++ << 32;
    struct active_job *job = job_driver_start(&dispatcher->shared, store, options, first_lease);
    assignment_admit(dispatcher, job);
    append(&dispatcher->jobs, job);
    dispatcher->needs_round = true;

    if (options->is_endless) {
        struct active_job **jobs = dispatcher->jobs.items;
        memmove(jobs + 1, jobs, (dispatcher->jobs.count - 1) * sizeof(struct active_job *));
        jobs[0] = job;
        dispatcher->endless_count++;
    }
}

bool dispatcher_add_job(struct dispatcher *dispatcher, struct store *store,
                        const struct job_options *options, struct error *error)
{
    const char *job_id = store_header(store)->seal->job_id;
    dispatcher_forget_job(dispatcher, job_id);
    if (job_list_find(&dispatcher->jobs, job_id)) {
        return error_set(error, ERROR_BAD_INPUT, "job %s is being served already", job_id);
    }

    struct job_store *thread =
        store_thread_start(store, options->closes_store, dispatcher->wake_fd, error);
    if (thread) {
        dispatcher_add_job_store(dispatcher, thread, options);
    }
    return thread != NULL;
}

void dispatcher_update_job(struct dispatcher *dispatcher, const char *job_id,
                           const struct job_options *options)
{
    struct active_job *job = job_list_find(&dispatcher->jobs, job_id);
    if (!job) {
        return;
    }

    struct job_options *own = &job->options;
    own->worker_tags = options->worker_tags;
    if (own->priority != options->priority || own->own_priority != options->own_priority ||
        strcmp(own->owner, options->owner) != 0) {
        memcpy(own->owner, options->owner, sizeof own->owner);
        own->priority = options->priority;
        own->own_priority = options->own_priority;

        /* Its time so far was measured against jobs of another priority. */
        job->served_ms = 0;
        assignment_admit(dispatcher, job);
    }
}

void dispatcher_withdraw_job(struct dispatcher *dispatcher, const char *job_id)
{
    struct active_job *job = job_list_find(&dispatcher->jobs, job_id);
    if (job) {
        active_job_stop(job, JOB_WITHDRAWN);
    }
}

void dispatcher_forget_job(struct dispatcher *dispatcher, const char *job_id)
{
    struct active_job *job = job_list_find(&dispatcher->jobs, job_id);
    if (!job || !job_state_has_ended(active_job_state(job))) {
        return;
    }

    struct job_list *jobs = &dispatcher->jobs;
    size_t kept = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        if (jobs->items[i] != job) {
            jobs->items[kept++] = jobs->items[i];
        }
    }
    jobs->count = kept;
    dispatcher->endless_count -= job->options.is_endless;
    append(&dispatcher->forgotten, job);
}

size_t dispatcher_job_count(const struct dispatcher *dispatcher)
{
    return dispatcher->jobs.count - dispatcher->endless_count;
}

struct job_report dispatcher_job_at(const struct dispatcher *dispatcher, size_t position)
{
    assert(position < dispatcher_job_count(dispatcher));
    return active_job_report(dispatcher->jobs.items[dispatcher->endless_count + position]);
}

bool dispatcher_find_job(const struct dispatcher *dispatcher, const char *job_id,
                         struct job_report *out)
{
    const struct active_job *job = job_list_find(&dispatcher->jobs, job_id);
    if (job) {
        *out = active_job_report(job);
    }
    return job != NULL;
}

struct job_supply dispatcher_job_supply(const struct dispatcher *dispatcher, const char *job_id)
{
    const struct active_job *job = job_list_find(&dispatcher->jobs, job_id);
    return job ? endless_jobs_supply(job) : (struct job_supply){0};
}

/* Workers */

size_t dispatcher_worker_count(const struct dispatcher *dispatcher)
{
    return dispatcher->shared.workers.count;
}

static enum worker_activity find_activity(const struct worker *worker)
{
    if (worker_drains(worker)) {
        return ACTIVITY_DRAINING;
    }
    if (worker->idle_reason) {
        return ACTIVITY_IDLE;
    }
    return worker->job && worker->phase == WORKER_READY ? ACTIVITY_WORKING : ACTIVITY_LOADING;
}

struct worker_report dispatcher_worker_at(const struct dispatcher *dispatcher, size_t position)
{
    assert(position < dispatcher->shared.workers.count);
    const struct worker *worker = dispatcher->shared.workers.items[position];
    enum worker_activity activity = find_activity(worker);
    bool has_job = worker->job && worker->phase != WORKER_REFUSED;

    return (struct worker_report){
        .peer = worker->peer,
        .name = worker->name,
        .host = worker->host,
        .backend = worker->backend[0] ? worker->backend : "native",
        .version = worker->version,
        .memory_bytes = worker->memory_bytes,
        .tags = &worker->tags,
        .job_id = has_job ? worker->job->id : "",
        .activity = activity,
        .idle_reason = activity == ACTIVITY_IDLE ? worker->idle_reason : "",
        .items_held = active_job_items_held(worker),
        .results = worker->results,
        .results_per_second = rate_per_second(&worker->result_rate, dispatcher->shared.now_ms),
        .tokens_per_second = rate_per_second(&worker->token_rate, dispatcher->shared.now_ms),
        .silent_ms = dispatcher->shared.now_ms - worker->heard_ms,
    };
}

struct dispatch_counters dispatcher_counters(const struct dispatcher *dispatcher)
{
    return dispatcher->shared.counters;
}

/* NULL stands for any name, or any host. */
static size_t drain_workers(struct dispatcher *self, const char *name, const char *host)
{
    size_t count = 0;
    for (size_t i = 0; i < self->shared.workers.count; i++) {
        struct worker *worker = self->shared.workers.items[i];
        if ((!name || strcmp(worker->name, name) == 0) &&
            (!host || strcmp(worker->host, host) == 0)) {
            worker->must_drain = true;
            number_map_set(&self->shared.workers.drained_slots, worker->slot, true);
            wire_signal(self->shared.transport, worker->peer, NULL, SHEAF__ENVELOPE__BODY_DRAIN);
            count++;
        }
    }
    return count;
}

size_t dispatcher_drain_worker(struct dispatcher *dispatcher, const char *name)
{
    return drain_workers(dispatcher, name, NULL);
}

size_t dispatcher_drain_host(struct dispatcher *dispatcher, const char *host)
{
    return drain_workers(dispatcher, NULL, host);
}

void dispatcher_worker_ended(struct dispatcher *dispatcher, peer_id worker, bool crashed)
{
    /* Workers that crash before they have any job must not be restarted for ever. */
    const struct worker *known = worker_table_find(&dispatcher->shared.workers, worker);
    bool was_starting = !known && !worker_table_has_ended(&dispatcher->shared.workers, worker);

    for (size_t i = 0; crashed && was_starting && i < dispatcher->jobs.count; i++) {
        if (active_job_is_open(dispatcher->jobs.items[i])) {
            active_job_report_crash(dispatcher->jobs.items[i], worker);
        }
    }
    assignment_end_worker(dispatcher, worker, crashed);
    dispatcher->needs_round = true;
}

/* The loop */

static void log_change(const struct dispatcher *self, enum job_state before,
                       const struct job_report *job)
{
    if (job->state == JOB_PAUSED) {
        log_write(LOG_LEVEL_WARNING,
                  "job %s: paused: %s; nothing is lost, and it goes on once that is put right",
                  job->id, job->cause.message);
    } else if (before == JOB_PAUSED && job->state != JOB_STOPPING &&
               job->cause.code == ERROR_NONE) {
        log_write(LOG_LEVEL_INFO, "job %s: no longer paused", job->id);
    } else if (job->state == JOB_UNSERVABLE && !self->shared.options.is_quiet) {
        log_write(LOG_LEVEL_WARNING, "job %s: no worker can serve it: %s", job->id,
                  job->cause.message);
    }
}

static struct active_job *find_unannounced(const struct dispatcher *self)
{
    for (size_t i = 0; i < self->jobs.count; i++) {
        if (active_job_state(self->jobs.items[i]) != self->jobs.items[i]->announced) {
            return self->jobs.items[i];
        }
    }
    return NULL;
}

/* The callback may change the list, so the search begins afresh each time. */
static void announce_changes(struct dispatcher *self)
{
    for (struct active_job *job; (job = find_unannounced(self));) {
        struct job_report report = active_job_report(job);
        enum job_state before = job->announced;
        job->announced = report.state;

        log_change(self, before, &report);
        if (before == JOB_PAUSED || before == JOB_UNSERVABLE) {
            assignment_admit(self, job);
        }
        if (self->shared.options.on_job_change) {
            self->shared.options.on_job_change(self->shared.options.context, &report);
        }
    }
}

static void make_round(struct dispatcher *self)
{
    /* A job must know of a worker that has just joined before it fails an item for lack of one. */
    if (self->shared.needs_review) {
        assignment_review(self);
    }

    for (size_t i = 0; i < self->jobs.count; i++) {
        job_driver_poll(self->jobs.items[i]);
    }
    routing_give_credit(self);

    /* A review may give coordinators events, whose effects await the next round. */
    self->needs_round =
        self->shared.needs_review || self->shared.now_ms - self->review_ms >= REVIEW_MS;
    if (self->needs_round) {
        assignment_review(self);
    }
    announce_changes(self);
}

static uint64_t read_clock_ms(struct shared_state *shared)
{
    const struct dispatcher_options *options = &shared->options;
    shared->clock_ns = options->now_ns ? options->now_ns(options->context) : clock_now_ns();
    return shared->clock_ns / NS_PER_MS;
}

void dispatcher_poll(struct dispatcher *dispatcher)
{
    uint64_t clock_ms = read_clock_ms(&dispatcher->shared);
    dispatcher->shared.now_ms += size_min(clock_ms - dispatcher->poll_ms, COORDINATOR_TICK_MS);
    dispatcher->poll_ms = clock_ms;
    clear(&dispatcher->forgotten);

    routing_receive(dispatcher);

    dispatcher->needs_round = true;
    if (clock_ms - dispatcher->round_ms >= ROUND_MS) {
        dispatcher->round_ms = clock_ms;
        make_round(dispatcher);
    }
}

void dispatcher_wait(struct dispatcher *dispatcher, struct pollfd *others, size_t other_count)
{
    assert(other_count <= DISPATCHER_WAIT_DESCRIPTORS);
    if (dispatcher->needs_round) {
        transport_wait(dispatcher->shared.transport, others, other_count, ROUND_MS);
        return;
    }

    struct pollfd watched[TRANSPORT_WAIT_DESCRIPTORS];
    for (size_t i = 0; i < other_count; i++) {
        watched[i] = others[i];
    }
    watched[other_count] = (struct pollfd){.fd = dispatcher->wake_fd, .events = POLLIN};

    transport_wait(dispatcher->shared.transport, watched, other_count + 1, IDLE_WAIT_MS);
    for (size_t i = 0; i < other_count; i++) {
        others[i].revents = watched[i].revents;
    }
    if (watched[other_count].revents) {
        eventfd_t wakings;
        eventfd_read(dispatcher->wake_fd, &wakings);
    }
}

void dispatcher_wake(struct dispatcher *dispatcher)
{
    eventfd_write(dispatcher->wake_fd, 1);
}

struct dispatcher *dispatcher_create(struct transport *transport,
                                     const struct dispatcher_options *options, struct error *error)
{
    uint32_t lease_prefix;
    if (getentropy(&lease_prefix, sizeof lease_prefix) != 0) {
        error_set_errno(error, "drawing a random number");
        return NULL;
    }

    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        error_set_errno(error, "creating an eventfd");
        return NULL;
    }

    struct dispatcher *self = memory_allocate(1, sizeof *self);
    self->shared.transport = transport;
    self->shared.options = *options;
    self->shared.options.lease_ms = options->lease_ms > 0 ? options->lease_ms : WIRE_LEASE_MS;
    self->shared.options.slice_ms = options->slice_ms > 0 ? options->slice_ms : DEFAULT_SLICE_MS;
    self->wake_fd = wake_fd;
    self->lease_prefix = lease_prefix;
    flow_control_init(&self->flow_control, options->result_limit_bytes > 0
                                               ? options->result_limit_bytes
                                               : DEFAULT_RESULT_LIMIT_BYTES);
    self->shared.now_ms = self->poll_ms = self->review_ms = read_clock_ms(&self->shared);
    return self;
}

void dispatcher_destroy(struct dispatcher *dispatcher)
{
    if (!dispatcher) {
        return;
    }

    /* All are stopped first, so that their last commits overlap. */
    for (size_t i = 0; i < dispatcher->jobs.count; i++) {
        active_job_stop(dispatcher->jobs.items[i], JOB_WITHDRAWN);
    }
    clear(&dispatcher->jobs);
    clear(&dispatcher->forgotten);

    worker_table_free(&dispatcher->shared.workers);
    buffer_free(&dispatcher->received);
    close(dispatcher->wake_fd);
    free(dispatcher);
}
