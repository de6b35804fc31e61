#include "daemon/dispatch/active_job.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/clock.h"
#include "base/memory.h"
#include "daemon/dispatch/effects.h"
#include "daemon/dispatch/incoming_results.h"
#include "proto/framing.h"

enum {
    /* A store is stalled once a task has taken this long, or this fraction of a lease. */
    STALL_MS = 1000,
    STALLS_PER_LEASE = 8,
};

struct session *session_start(struct dispatcher *dispatcher, struct store *store,
                              const struct job_options *options, struct error *error)
{
    uint32_t random;
    if (getentropy(&random, sizeof random) != 0) {
        error_set_errno(error, "drawing a random number");
        return NULL;
    }
    struct coordinator_options coordination = {
        .expected_workers = options->expected_workers,
        .good_item = store_good_item(store),
        .first_lease = (uint64_t)random << 24,
        .lease_ms = dispatcher->options.lease_ms,
    };
    if (store_header(store)->n_points > 1) {
        coordination.typical_row = store_last_row_items(store);
    }

    struct session *self = memory_allocate(1, sizeof *self);
    self->dispatcher = dispatcher;
    self->options = *options;
    self->header = framing_copy(&store_header(store)->base);
    self->id = self->header->seal->job_id;
    self->job_revision = store_job_revision(store);
    self->totals = store_totals(store);
    self->polled_ms = self->now_ms = dispatcher->now_ms;
    self->outbox = outbox_create(dispatcher->transport, self->id);
    self->coordinator =
        coordinator_create(store_item_count(store), store_finished(store), &coordination);

    self->store_thread =
        store_thread_start(store, options->closes_store, dispatcher->wake_fd, error);
    if (!self->store_thread) {
        session_destroy(self);
        return NULL;
    }
    return self;
}

static void release_parts(struct session *self)
{
    store_thread_destroy(self->store_thread);
    coordinator_destroy(self->coordinator);
    outbox_destroy(self->outbox);
    self->store_thread = NULL;
    self->coordinator = NULL;
    self->outbox = NULL;
    self->queued_bytes = self->uncommitted_bytes = 0;
}

void session_destroy(struct session *session)
{
    release_parts(session);
    number_map_free(&session->worker_bytes);
    sheaf__job_header__free_unpacked(session->header, NULL);
    free(session);
}

void session_stop(struct session *session, enum job_state ending)
{
    if (session->is_stopping) {
        return;
    }

    session->is_stopping = true;
    session->ending = ending;
    session->dispatcher->owes_review = true;
    store_thread_stop(session->store_thread);
}

/* News of workers */

void session_tell(struct session *session, struct event event)
{
    coordinator_handle(session->coordinator, &event, session->now_ms);
}

struct worker *session_find_worker(const struct session *session, peer_id peer)
{
    struct worker *worker = registry_find(&session->dispatcher->registry, peer);
    return worker && worker->session == session ? worker : NULL;
}

static void follow_items(const struct session *self, struct worker *worker,
                         const Sheaf__Heartbeat *heartbeat)
{
    for (size_t i = 0; i < heartbeat->n_returned; i++) {
        uint64_t item = heartbeat->returned[i];
        range_set_remove(&worker->items, (struct range){item, item + (item < UINT64_MAX)});
    }

    bool grant_is_overdue = self->now_ms - worker->granted_ms >= self->dispatcher->options.lease_ms;
    if (heartbeat->n_leases == 0 && grant_is_overdue) {
        range_set_free(&worker->items);
    }
}

static void begin_rates(struct session *self, struct worker *worker)
{
    uint64_t now_ms = self->dispatcher->now_ms;
    rate_add(&worker->result_rate, 0, now_ms);
    rate_add(&worker->token_rate, 0, now_ms);

    if (self->first_ready_ns == 0) {
        self->first_ready_ns = clock_now_ns();
        rate_add(&self->result_rate, 0, now_ms);
        rate_add(&self->token_rate, 0, now_ms);
    }
}

void session_hear(struct session *session, struct worker *worker, const Sheaf__Heartbeat *heartbeat)
{
    struct event event = {.kind = EVENT_HEARTBEAT, .worker = worker->peer};
    event.heartbeat.slot = worker->slot;
    event.heartbeat.memory_bytes = worker->memory_bytes;

    if (heartbeat) {
        event.heartbeat.phase = worker->phase;
        event.heartbeat.capacity = heartbeat->capacity;
        event.heartbeat.progress = heartbeat->progress;
        event.heartbeat.leases = heartbeat->leases;
        event.heartbeat.lease_count = heartbeat->n_leases;
        event.heartbeat.is_leaving = heartbeat->leaving;
        event.heartbeat.returned = heartbeat->returned;
        event.heartbeat.returned_count = heartbeat->n_returned;
        follow_items(session, worker, heartbeat);
    }
    session_tell(session, event);

    if (worker->phase == WORKER_READY) {
        number_map_set(&session->worker_bytes, worker->peer, worker->memory_bytes);
        begin_rates(session, worker);
    }
}

uint64_t session_worker_bytes(const struct session *session, const struct worker *worker)
{
    uint64_t known_bytes = number_map_get(&session->worker_bytes, worker->peer);
    return known_bytes > 0 ? known_bytes : worker->memory_bytes;
}

bool session_outgrows(const struct session *session, const struct worker *worker)
{
    return coordinator_has_waiting_items(session->coordinator) &&
           !coordinator_has_items_for(session->coordinator, session_worker_bytes(session, worker));
}

void session_report_crash(struct session *session, peer_id worker)
{
    struct task *task = task_create(TASK_CRASH);
    task->worker = worker;
    session->unheard_crashes++;
    store_thread_give(session->store_thread, task);
}

/* News of the store */

static void settle_commit(struct session *self, const struct task *task)
{
    self->uncommitted_bytes = 0;
    session_tell(self, (struct event){.kind = EVENT_COMMITTED});

    if (task->duration_ns > 0) {
        self->last_commit_ns = clock_now_ns();
        self->dispatcher->counters.commits++;
        self->dispatcher->counters.commit_ns += task->duration_ns;
    }
}

static void settle(struct session *self, struct task *task)
{
    switch (task->kind) {
    case TASK_STORE_BATCH:
        arrivals_settle(self, task);
        break;
    case TASK_READ_SHARD:
        if (session_is_open(self)) {
            effects_send_grant(self, task);
        }
        break;
    case TASK_COMMIT:
        settle_commit(self, task);
        break;
    case TASK_FINISH:
        session_stop(self, JOB_COMPLETE);
        break;
    case TASK_CRASH:
        self->unheard_crashes--;
        self->dispatcher->owes_review = true;
        session_tell(self, (struct event){.kind = EVENT_WORKER_CRASHED, .worker = task->worker});
        break;
    case TASK_STORE_FAILURE:
        break;
    }
}

/* A success that replaces a failure can lower a total. */
static uint64_t rise(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

static void count_progress(struct session *self, const struct store_status *news)
{
    struct dispatcher_counters *counters = &self->dispatcher->counters;
    uint64_t results = rise(self->totals.done, news->totals.done);
    uint64_t tokens = rise(self->totals.completion_tokens, news->totals.completion_tokens);

    counters->results_stored += results;
    counters->results_failed += rise(self->totals.failed, news->totals.failed);
    counters->prompt_tokens += rise(self->totals.prompt_tokens, news->totals.prompt_tokens);
    counters->completion_tokens += tokens;
    counters->commit_failures += news->failures - self->store_thread_failures;
    self->store_thread_failures = news->failures;
    self->totals = news->totals;

    if (results > 0) {
        rate_add(&self->result_rate, results, self->dispatcher->now_ms);
        rate_add(&self->token_rate, tokens, self->dispatcher->now_ms);
    }
}

static void keep_time(struct session *self, const struct store_status *news)
{
    const struct dispatcher *dispatcher = self->dispatcher;
    uint64_t patience_ms = size_min(STALL_MS, dispatcher->options.lease_ms / STALLS_PER_LEASE);

    self->pause_cause = news->pause_cause;
    self->is_stalled = session_is_paused(self) || news->busy_ms > patience_ms;
    if (!self->is_stalled) {
        self->now_ms += dispatcher->now_ms - self->polled_ms;
    }
    self->polled_ms = dispatcher->now_ms;
}

/* A store thread ends by itself only when the folder is lost. */
static void end(struct session *self)
{
    session_stop(self, JOB_FAILED);
    if (self->failure.code == ERROR_NONE) {
        self->failure = self->pause_cause;
    }
    if (self->ending == JOB_COMPLETE && self->failure.code != ERROR_NONE) {
        self->ending = JOB_FAILED;
    }

    /* Giving up on results.pb is what was asked for, and loses nothing. */
    if (self->ending == JOB_WITHDRAWN && self->is_finishing) {
        self->failure = (struct error){0};
    }

    release_parts(self);
    self->dispatcher->owes_review = true;
}

static void finish(struct session *self)
{
    self->is_finishing = true;
    self->dispatcher->owes_review = true;

    if (self->options.writes_results) {
        store_thread_give(self->store_thread, task_create(TASK_FINISH));
    } else {
        session_stop(self, JOB_COMPLETE);
    }
}

void session_poll(struct session *session)
{
    if (!session->store_thread) {
        return;
    }

    struct store_status news;
    store_thread_take_news(session->store_thread, &news);
    keep_time(session, &news);
    count_progress(session, &news);
    while (news.done) {
        struct task *task = news.done;
        news.done = task->next;
        settle(session, task);
        task_free(task);
    }

    if (session->dispatcher->is_short_of_room && session->uncommitted_bytes > 0) {
        session_tell(session, (struct event){.kind = EVENT_COMMIT_WANTED});
    }

    /* A suspect must not be granted to a worker that is dead already, and be blamed for it. */
    if (session_is_open(session) && !session->is_stalled && session->unheard_crashes == 0) {
        session_tell(session, (struct event){.kind = EVENT_TICK});
    }
    effects_perform(session);

    if (news.has_ended) {
        end(session);
    } else if (session_is_open(session) && coordinator_is_done(session->coordinator)) {
        finish(session);
    }
}

/* Its state */

bool session_is_open(const struct session *session)
{
    return !session->is_finishing && !session->is_stopping;
}

bool session_is_paused(const struct session *session)
{
    return session->pause_cause.code != ERROR_NONE;
}

uint64_t session_held_bytes(const struct session *session)
{
    return session->queued_bytes + session->uncommitted_bytes;
}

enum job_state session_state(const struct session *session)
{
    if (!session->store_thread) {
        return session->ending;
    }
    if (session->is_stopping) {
        return session->ending == JOB_COMPLETE ? JOB_FINISHING : JOB_STOPPING;
    }
    if (session_is_paused(session)) {
        return JOB_PAUSED;
    }
    if (session->is_finishing) {
        return JOB_FINISHING;
    }
    if (session->refusals.code != ERROR_NONE) {
        return JOB_UNSERVABLE;
    }
    return session->worker_count > 0 ? JOB_RUNNING : JOB_WAITING;
}

struct job_report session_report(const struct session *session)
{
    uint64_t now_ms = session->dispatcher->now_ms;
    struct job_report report = {
        .id = session->id,
        .header = session->header,
        .state = session_state(session),
        .priority = session->options.priority,
        .totals = session->totals,
        .worker_count = session->worker_count,
        .first_ready_ns = session->first_ready_ns,
        .last_commit_ns = session->last_commit_ns,
    };

    if (job_state_has_ended(report.state)) {
        report.cause = session->failure;
        return report;
    }

    report.results_per_second = rate_per_second(&session->result_rate, now_ms);
    report.tokens_per_second = rate_per_second(&session->token_rate, now_ms);
    if (report.state == JOB_PAUSED) {
        report.cause = session->pause_cause;
    } else if (report.state == JOB_UNSERVABLE) {
        report.cause = session->refusals;
    }
    return report;
}
