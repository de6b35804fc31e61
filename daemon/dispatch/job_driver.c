#include "daemon/dispatch/job_driver.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "daemon/dispatch/effects.h"
#include "daemon/dispatch/incoming_results.h"
#include "proto/framing.h"

enum {
    /* A store is stalled once a task has taken this long, or this fraction of a lease. */
    STALL_MS = 1000,
    STALLS_PER_LEASE = 8,
};

struct active_job *job_driver_start(struct shared_state *shared, struct job_store *store,
                                    const struct job_options *options, uint64_t first_lease)
{
    struct coordinator_options coordination = {
        .is_endless = options->is_endless,
        .expected_workers = options->expected_workers,
        .typical_row = store->typical_row,
        .good_item = store->good_item,
        .first_lease = first_lease,
        .lease_ms = shared->options.lease_ms,
        .stall_ms = shared->options.stall_ms,
    };

    struct active_job *self = memory_allocate(1, sizeof *self);
    self->shared = shared;
    self->options = *options;
    self->header = framing_copy(&store->header->base);
    self->id = self->header->seal->job_id;
    self->job_revision = store->job_revision;
    self->totals = store->totals;
    self->item_count = store->item_count;
    self->busy_ms = self->content_ms = shared->now_ms;
    self->polled_ms = self->now_ms = shared->now_ms;
    self->outbox = (struct outbox){.transport = shared->transport, .job_id = self->id};
    self->coordinator = coordinator_create(store->item_count, store->finished, &coordination);
    self->store = store;
    return self;
}

static void release_store(struct active_job *self)
{
    self->store->destroy(self->store);
    coordinator_destroy(self->coordinator);
    self->store = NULL;
    self->coordinator = NULL;
    self->queued_bytes = self->uncommitted_bytes = 0;
}

void job_driver_destroy(struct active_job *job)
{
    if (job->store) {
        release_store(job);
    }
    outbox_free(&job->outbox);
    number_map_free(&job->worker_bytes);
    sheaf__job_header__free_unpacked(job->header, NULL);
    free(job);
}

/* The store's answers */

static void finish_commit(struct active_job *self, const struct store_task *task)
{
    self->uncommitted_bytes = 0;
    active_job_tell(self, (struct event){.kind = EVENT_COMMITTED});

    if (task->duration_ns > 0) {
        self->last_commit_ns = self->shared->clock_ns;
        self->shared->counters.commits++;
        self->shared->counters.commit_ns += task->duration_ns;
    }
}

static void finish_task(struct active_job *self, struct store_task *task)
{
    switch (task->kind) {
    case STORE_TASK_ADD_BATCH:
        incoming_results_finish(self, task);
        break;
    case STORE_TASK_READ_SHARD:
        if (active_job_is_open(self)) {
            effects_send_grant(self, task);
        }
        break;
    case STORE_TASK_COMMIT:
        finish_commit(self, task);
        break;
    case STORE_TASK_FINISH:
        active_job_stop(self, JOB_COMPLETE);
        break;
    case STORE_TASK_CRASH:
        self->queued_crashes--;
        self->shared->needs_review = true;
        active_job_tell(self, (struct event){.kind = EVENT_WORKER_CRASHED, .worker = task->worker});
        break;
    case STORE_TASK_ADD_FAILURE:
        break;
    }
}

/* A success that replaces a failure can lower a total. */
static uint64_t rise(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

static void count_progress(struct active_job *self, const struct store_status *status)
{
    struct dispatch_counters *counters = &self->shared->counters;
    uint64_t results = rise(self->totals.done, status->totals.done);
    uint64_t tokens = rise(self->totals.completion_tokens, status->totals.completion_tokens);

    counters->results_stored += results;
    counters->results_failed += rise(self->totals.failed, status->totals.failed);
    counters->prompt_tokens += rise(self->totals.prompt_tokens, status->totals.prompt_tokens);
    counters->completion_tokens += tokens;
    counters->commit_failures += status->failures - self->store_failures;
    self->store_failures = status->failures;
    self->totals = status->totals;

    if (results > 0) {
        rate_add(&self->result_rate, results, self->shared->now_ms);
        rate_add(&self->token_rate, tokens, self->shared->now_ms);
    }
}

static void keep_time(struct active_job *self, const struct store_status *status)
{
    uint64_t patience_ms = size_min(STALL_MS, self->shared->options.lease_ms / STALLS_PER_LEASE);

    self->pause_cause = status->pause_cause;
    self->is_stalled = active_job_is_paused(self) || status->busy_ms > patience_ms;
    if (!self->is_stalled) {
        self->now_ms += self->shared->now_ms - self->polled_ms;
    }
    self->polled_ms = self->shared->now_ms;
}

static void follow_endless_store(struct active_job *self, struct store_status *status)
{
    if (status->item_count > self->item_count) {
        self->item_count = status->item_count;
        active_job_tell(self, (struct event){.kind = EVENT_ITEMS_ADDED, .item = self->item_count});
    }

    for (size_t i = 0; i < status->dropped.count; i++) {
        struct range items = status->dropped.ranges[i];
        for (uint64_t item = items.begin; item < items.end; item++) {
            active_job_tell(self, (struct event){.kind = EVENT_ITEM_DROPPED, .item = item});
        }
    }
    range_set_free(&status->dropped);

    bool has_work = active_job_results_left(self) > 0;
    if (has_work) {
        self->busy_ms = self->shared->now_ms;
    }
    if (!has_work || self->worker_count > 0) {
        self->content_ms = self->shared->now_ms;
    }
}

/* A store ends by itself only when the folder is lost. */
static void end(struct active_job *self)
{
    active_job_stop(self, JOB_FAILED);
    if (self->failure.code == ERROR_NONE) {
        self->failure = self->pause_cause;
    }
    if (self->final_state == JOB_COMPLETE && self->failure.code != ERROR_NONE) {
        self->final_state = JOB_FAILED;
    }

    /* Giving up on results.pb is what was asked for, and loses nothing. */
    if (self->final_state == JOB_WITHDRAWN && self->is_finishing) {
        self->failure = (struct error){0};
    }

    release_store(self);
    self->shared->needs_review = true;
}

static void begin_finishing(struct active_job *self)
{
    self->is_finishing = true;
    self->shared->needs_review = true;

    if (self->options.writes_results) {
        active_job_give(self, store_task_create(STORE_TASK_FINISH));
    } else {
        active_job_stop(self, JOB_COMPLETE);
    }
}

void job_driver_poll(struct active_job *job)
{
    if (!job->store) {
        return;
    }

    struct store_status status;
    job->store->take_status(job->store, &status);
    keep_time(job, &status);
    count_progress(job, &status);
    while (status.done) {
        struct store_task *task = status.done;
        status.done = task->next;
        finish_task(job, task);
        store_task_free(task);
    }

    if (job->options.is_endless) {
        follow_endless_store(job, &status);
    }
    if (job->shared->is_short_of_room && job->uncommitted_bytes > 0) {
        active_job_tell(job, (struct event){.kind = EVENT_COMMIT_WANTED});
    }

    /* A suspect must not be granted to a worker that is dead already, and be blamed for it. */
    if (active_job_is_open(job) && !job->is_stalled && job->queued_crashes == 0) {
        active_job_tell(job, (struct event){.kind = EVENT_TICK});
    }
    effects_perform(job);

    if (status.has_ended) {
        end(job);
    } else if (active_job_is_open(job) && coordinator_is_done(job->coordinator)) {
        begin_finishing(job);
    }
}
