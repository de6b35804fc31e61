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
#include "daemon/dispatch/active_job.h"
#include "daemon/dispatch/assignment.h"
#include "daemon/dispatch/routing.h"
#include "transport/wire.h"

enum {
    /* A round of the jobs looks at every worker, so a stream of messages shares one. */
    ROUND_MS = 2,
    IDLE_WAIT_MS = 100,
    REVIEW_MS = 250,
    DEFAULT_SLICE_MS = 60 * 1000,
};

/* The list of jobs */

static void append(struct session_list *list, struct session *session)
{
    list->sessions =
        memory_grow(list->sessions, &list->capacity, list->count + 1, sizeof(struct session *));
    list->sessions[list->count++] = session;
}

static void clear(struct session_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        session_destroy(list->sessions[i]);
    }
    free(list->sessions);
    *list = (struct session_list){0};
}

struct session *dispatcher_session(const struct dispatcher *dispatcher, const char *job_id)
{
    for (size_t i = 0; i < dispatcher->jobs.count; i++) {
        if (strcmp(dispatcher->jobs.sessions[i]->id, job_id) == 0) {
            return dispatcher->jobs.sessions[i];
        }
    }
    return NULL;
}

bool dispatcher_add_job(struct dispatcher *dispatcher, struct store *store,
                        const struct job_options *options, struct error *error)
{
    const char *job_id = store_header(store)->seal->job_id;
    dispatcher_forget_job(dispatcher, job_id);
    if (dispatcher_session(dispatcher, job_id)) {
        return error_set(error, ERROR_BAD_INPUT, "job %s is being served already", job_id);
    }

    struct session *session = session_start(dispatcher, store, options, error);
    if (!session) {
        return false;
    }
    assignment_admit(dispatcher, session);
    append(&dispatcher->jobs, session);
    dispatcher->owes_round = true;
    return true;
}

void dispatcher_set_priority(struct dispatcher *dispatcher, const char *job_id, int priority)
{
    struct session *session = dispatcher_session(dispatcher, job_id);
    if (session && session->options.priority != priority) {
        /* Its time counted against other rivals. */
        session->options.priority = priority;
        session->served_ms = 0;
        assignment_admit(dispatcher, session);
    }
}

void dispatcher_withdraw_job(struct dispatcher *dispatcher, const char *job_id)
{
    struct session *session = dispatcher_session(dispatcher, job_id);
    if (session) {
        session_stop(session, JOB_WITHDRAWN);
    }
}

void dispatcher_forget_job(struct dispatcher *dispatcher, const char *job_id)
{
    struct session *session = dispatcher_session(dispatcher, job_id);
    if (!session || !job_state_has_ended(session_state(session))) {
        return;
    }

    struct session_list *jobs = &dispatcher->jobs;
    size_t kept = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        if (jobs->sessions[i] != session) {
            jobs->sessions[kept++] = jobs->sessions[i];
        }
    }
    jobs->count = kept;
    append(&dispatcher->forgotten, session);
}

/* Workers */

size_t dispatcher_drain_worker(struct dispatcher *dispatcher, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < dispatcher->registry.count; i++) {
        struct worker *worker = dispatcher->registry.workers[i];
        if (!name || strcmp(worker->name, name) == 0) {
            worker->must_drain = true;
            wire_signal(dispatcher->transport, worker->peer, NULL, SHEAF__ENVELOPE__BODY_DRAIN);
            count++;
        }
    }
    return count;
}

void dispatcher_worker_ended(struct dispatcher *dispatcher, peer_id worker, bool crashed)
{
    /* Workers that crash before they have any job must not be restarted for ever. */
    const struct worker *known = registry_find(&dispatcher->registry, worker);
    bool was_starting = !known && !registry_has_ended(&dispatcher->registry, worker);

    for (size_t i = 0; crashed && was_starting && i < dispatcher->jobs.count; i++) {
        if (session_is_open(dispatcher->jobs.sessions[i])) {
            session_report_crash(dispatcher->jobs.sessions[i], worker);
        }
    }
    assignment_end_worker(dispatcher, worker, crashed);
    dispatcher->owes_round = true;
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
    } else if (job->state == JOB_UNSERVABLE && !self->options.is_quiet) {
        log_write(LOG_LEVEL_WARNING, "job %s: no worker can serve it: %s", job->id,
                  job->cause.message);
    }
}

static struct session *find_unannounced(const struct dispatcher *self)
{
    for (size_t i = 0; i < self->jobs.count; i++) {
        if (session_state(self->jobs.sessions[i]) != self->jobs.sessions[i]->announced) {
            return self->jobs.sessions[i];
        }
    }
    return NULL;
}

/* The callback may change the list, so the search begins afresh each time. */
static void announce_changes(struct dispatcher *self)
{
    for (struct session *session; (session = find_unannounced(self));) {
        struct job_report job = session_report(session);
        enum job_state before = session->announced;
        session->announced = job.state;

        log_change(self, before, &job);
        if (before == JOB_PAUSED || before == JOB_UNSERVABLE) {
            assignment_admit(self, session);
        }
        if (self->options.on_job_change) {
            self->options.on_job_change(self->options.context, &job);
        }
    }
}

static void make_round(struct dispatcher *self)
{
    eventfd_t wakings;
    eventfd_read(self->wake_fd, &wakings);

    for (size_t i = 0; i < self->jobs.count; i++) {
        session_poll(self->jobs.sessions[i]);
    }
    routing_give_credit(self);

    /* A review may give coordinators news, whose effects await the next round. */
    self->owes_round = self->owes_review || self->now_ms - self->review_ms >= REVIEW_MS;
    if (self->owes_round) {
        assignment_review(self);
    }
    announce_changes(self);
}

void dispatcher_poll(struct dispatcher *dispatcher)
{
    uint64_t clock_ms = clock_now_ms();
    dispatcher->now_ms += size_min(clock_ms - dispatcher->poll_ms, COORDINATOR_TICK_MS);
    dispatcher->poll_ms = clock_ms;
    clear(&dispatcher->forgotten);

    routing_receive(dispatcher);

    dispatcher->owes_round = true;
    if (clock_ms - dispatcher->round_ms >= ROUND_MS) {
        dispatcher->round_ms = clock_ms;
        make_round(dispatcher);
    }
}

void dispatcher_wait(struct dispatcher *dispatcher, struct pollfd *others, size_t other_count)
{
    assert(other_count <= DISPATCHER_WAIT_DESCRIPTORS);
    if (dispatcher->owes_round) {
        transport_wait(dispatcher->transport, others, other_count, ROUND_MS);
        return;
    }

    struct pollfd watched[TRANSPORT_WAIT_DESCRIPTORS];
    for (size_t i = 0; i < other_count; i++) {
        watched[i] = others[i];
    }
    watched[other_count] = (struct pollfd){.fd = dispatcher->wake_fd, .events = POLLIN};

    transport_wait(dispatcher->transport, watched, other_count + 1, IDLE_WAIT_MS);
    for (size_t i = 0; i < other_count; i++) {
        others[i].revents = watched[i].revents;
    }
}

struct dispatcher *dispatcher_create(struct transport *transport,
                                     const struct dispatcher_options *options, struct error *error)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0) {
        error_set_errno(error, "creating an eventfd");
        return NULL;
    }

    struct dispatcher *self = memory_allocate(1, sizeof *self);
    self->transport = transport;
    self->options = *options;
    self->options.lease_ms = options->lease_ms > 0 ? options->lease_ms : WIRE_LEASE_MS;
    self->options.slice_ms = options->slice_ms > 0 ? options->slice_ms : DEFAULT_SLICE_MS;
    self->wake_fd = wake_fd;
    self->budget = budget_create(RESULT_BUDGET_BYTES);
    self->now_ms = self->poll_ms = self->review_ms = clock_now_ms();
    return self;
}

void dispatcher_destroy(struct dispatcher *dispatcher)
{
    if (!dispatcher) {
        return;
    }

    /* All are stopped first, so that their last commits overlap. */
    for (size_t i = 0; i < dispatcher->jobs.count; i++) {
        session_stop(dispatcher->jobs.sessions[i], JOB_WITHDRAWN);
    }
    clear(&dispatcher->jobs);
    clear(&dispatcher->forgotten);

    registry_free(&dispatcher->registry);
    budget_destroy(dispatcher->budget);
    buffer_free(&dispatcher->received);
    close(dispatcher->wake_fd);
    free(dispatcher);
}
