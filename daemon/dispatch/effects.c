#include "daemon/dispatch/effects.h"

#include "base/bounds.h"
#include "base/log.h"
#include "base/memory.h"
#include "transport/wire.h"

static void send_load(const struct active_job *job, peer_id worker)
{
    Sheaf__Load load = SHEAF__LOAD__INIT;
    load.header = job->header;
    load.has_lease_ms = true;
    load.lease_ms = job->shared->options.lease_ms;

    Sheaf__Envelope envelope = wire_envelope(job->id, SHEAF__ENVELOPE__BODY_LOAD);
    envelope.has_job_revision = true;
    envelope.job_revision = job->job_revision;
    envelope.load = &load;
    wire_send(job->shared->transport, worker, &envelope);
}

/* The grant is sent once the store has read its shard. */
static void begin_grant(struct active_job *job, const struct effect *effect)
{
    struct store_task *task = store_task_create(STORE_TASK_READ_SHARD);
    task->worker = effect->worker;
    task->lease = effect->lease;
    task->items = effect->items;
    task->alone = effect->alone;
    active_job_give(job, task);
}

void effects_send_grant(struct active_job *job, struct store_task *task)
{
    uint64_t end = task->items.begin + task->shard->n_items;
    if (end < task->items.end) {
        active_job_tell(job, (struct event){.kind = EVENT_GRANT_CUT,
                                            .worker = task->worker,
                                            .lease = task->lease,
                                            .item = end});
    }

    outbox_add_lease(&job->outbox, task->worker, task->lease, task->shard, task->alone);
    task->shard = NULL;
    job->shared->counters.leases_granted++;
}

static void store_failure(struct active_job *job, const struct effect *effect)
{
    struct store_task *task = store_task_create(STORE_TASK_ADD_FAILURE);
    task->items = effect->items;
    task->attempts = effect->attempts;
    task->cause = memory_allocate(1, sizeof *task->cause);

    if (effect->kind == EFFECT_FAIL_TOO_BIG) {
        error_set(task->cause, ERROR_OUT_OF_MEMORY,
                  "no worker has the memory for this item; run again with "
                  "--retry-failed --memory %zuM",
                  size_divide_up(effect->needed_bytes, MEGABYTE));
    } else {
        error_set(task->cause, ERROR_WORKER_CRASH,
                  "this item crashed its worker, even when run alone");
    }
    active_job_give(job, task);
}

static void end_stuck_worker(const struct active_job *job, peer_id peer)
{
    const struct worker *worker = worker_table_find(&job->shared->workers, peer);
    log_write(LOG_LEVEL_WARNING, "job %s: worker %s has long made no progress; ending it", job->id,
              worker ? worker->name : "unknown");

    const struct dispatcher_options *options = &job->shared->options;
    if (!options->kill_worker || !options->kill_worker(options->context, peer)) {
        wire_signal(job->shared->transport, peer, NULL, SHEAF__ENVELOPE__BODY_ABORT);
    }
}

static void give_up(struct active_job *job)
{
    error_set(&job->failure, ERROR_WORKER_CRASH,
              "workers keep crashing, whichever items they run, so no item has failed for it; see "
              "their log, and if the machine is short of memory, lower --memory or --workers");
    active_job_stop(job, JOB_FAILED);
}

static void perform(struct active_job *job, const struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_LOAD:
        send_load(job, effect->worker);
        break;
    case EFFECT_GRANT:
        begin_grant(job, effect);
        break;
    case EFFECT_WITHDRAW:
        outbox_add_withdrawal(&job->outbox, effect->worker, effect->items);
        break;
    case EFFECT_COMMIT:
        active_job_give(job, store_task_create(STORE_TASK_COMMIT));
        break;
    case EFFECT_ACKNOWLEDGE:
        outbox_add_acknowledgement(&job->outbox, effect->worker, effect->batch);
        break;
    case EFFECT_FAIL_TOO_BIG:
    case EFFECT_FAIL_CRASHING:
        store_failure(job, effect);
        break;
    case EFFECT_WORKER_STALLED:
        end_stuck_worker(job, effect->worker);
        break;
    case EFFECT_GIVE_UP:
        give_up(job);
        break;
    }
}

void effects_perform(struct active_job *job)
{
    for (struct effect effect; coordinator_next_effect(job->coordinator, &effect);) {
        if (active_job_is_open(job) || effect.kind == EFFECT_ACKNOWLEDGE) {
            perform(job, &effect);
        }
    }
    outbox_flush(&job->outbox);
}
