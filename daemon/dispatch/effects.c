#include "daemon/dispatch/effects.h"

#include "base/bounds.h"
#include "base/log.h"
#include "base/memory.h"
#include "transport/wire.h"

static void send_load(const struct session *session, peer_id worker)
{
    Sheaf__Load load = SHEAF__LOAD__INIT;
    load.header = session->header;
    load.has_lease_ms = true;
    load.lease_ms = session->dispatcher->options.lease_ms;

    Sheaf__Envelope envelope = wire_envelope(session->id, SHEAF__ENVELOPE__BODY_LOAD);
    envelope.has_job_revision = true;
    envelope.job_revision = session->job_revision;
    envelope.load = &load;
    wire_send(session->dispatcher->transport, worker, &envelope);
}

static void take_items(const struct session *session, peer_id peer, struct range items)
{
    struct worker *worker = session_find_worker(session, peer);
    if (worker) {
        range_set_remove(&worker->items, items);
    }
}

static void begin_grant(struct session *session, const struct effect *effect)
{
    struct worker *worker = session_find_worker(session, effect->worker);
    if (worker) {
        range_set_add(&worker->items, effect->items);
        worker->granted_ms = session->now_ms;
    }

    struct task *task = task_create(TASK_READ_SHARD);
    task->worker = effect->worker;
    task->lease = effect->lease;
    task->items = effect->items;
    task->alone = effect->alone;
    store_thread_give(session->store_thread, task);
}

void effects_send_grant(struct session *session, struct task *task)
{
    uint64_t end = task->items.begin + task->shard->n_items;
    if (end < task->items.end) {
        take_items(session, task->worker, (struct range){end, task->items.end});
        session_tell(session, (struct event){.kind = EVENT_GRANT_CUT,
                                             .worker = task->worker,
                                             .lease = task->lease,
                                             .item = end});
    }

    outbox_add_lease(session->outbox, task->worker, task->lease, task->shard, task->alone);
    task->shard = NULL;
    session->dispatcher->counters.leases_granted++;
}

static void store_failure(struct session *session, const struct effect *effect)
{
    struct task *task = task_create(TASK_STORE_FAILURE);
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
    store_thread_give(session->store_thread, task);
}

static void end_stuck_worker(const struct session *session, peer_id peer)
{
    const struct dispatcher *dispatcher = session->dispatcher;
    const struct worker *worker = registry_find(&dispatcher->registry, peer);
    log_write(LOG_LEVEL_WARNING, "job %s: worker %s has long made no progress; ending it",
              session->id, worker ? worker->name : "unknown");

    const struct dispatcher_options *options = &dispatcher->options;
    if (!options->kill_worker || !options->kill_worker(options->context, peer)) {
        wire_signal(dispatcher->transport, peer, NULL, SHEAF__ENVELOPE__BODY_ABORT);
    }
}

static void give_up(struct session *session)
{
    error_set(&session->failure, ERROR_WORKER_CRASH,
              "workers keep crashing, whichever items they run, so no item has failed for it; see "
              "their log, and if the machine is short of memory, lower --memory or --workers");
    session_stop(session, JOB_FAILED);
}

static void perform(struct session *session, const struct effect *effect)
{
    switch (effect->kind) {
    case EFFECT_LOAD:
        send_load(session, effect->worker);
        break;
    case EFFECT_GRANT:
        begin_grant(session, effect);
        break;
    case EFFECT_WITHDRAW:
        take_items(session, effect->worker, effect->items);
        outbox_add_withdrawal(session->outbox, effect->worker, effect->items);
        break;
    case EFFECT_COMMIT:
        store_thread_give(session->store_thread, task_create(TASK_COMMIT));
        break;
    case EFFECT_ACKNOWLEDGE:
        outbox_add_acknowledgement(session->outbox, effect->worker, effect->batch);
        break;
    case EFFECT_FAIL_TOO_BIG:
    case EFFECT_FAIL_CRASHING:
        store_failure(session, effect);
        break;
    case EFFECT_WORKER_LOST:
        take_items(session, effect->worker, (struct range){0, UINT64_MAX});
        break;
    case EFFECT_WORKER_STALLED:
        end_stuck_worker(session, effect->worker);
        break;
    case EFFECT_GIVE_UP:
        give_up(session);
        break;
    }
}

void effects_perform(struct session *session)
{
    for (struct effect effect; coordinator_next_effect(session->coordinator, &effect);) {
        if (session_is_open(session) || effect.kind == EFFECT_ACKNOWLEDGE) {
            perform(session, &effect);
        }
    }
    outbox_flush(session->outbox);
}
