#include "daemon/dispatch/incoming_results.h"

#include "base/memory.h"
#include "daemon/dispatch/drop_counts.h"
#include "transport/wire.h"

/* Reads what the loop needs to know of an outcome. `holder` may be NULL. */
static struct arrival inspect(const struct session *session, struct worker *holder,
                              const ProtobufCBinaryData *packed)
{
    struct arrival arrival = {.verdict = VERDICT_MALFORMED};
    Sheaf__Outcome *outcome = sheaf__outcome__unpack(NULL, packed->len, packed->data);
    if (!outcome) {
        return arrival;
    }

    if (outcome->has_item) {
        arrival = (struct arrival){
            .item = outcome->item,
            .needed_bytes = outcome->needed_bytes,
            .results = outcome->n_results,
            .attempts = coordinator_attempt(session->coordinator, outcome->item),
            .is_held = holder && range_set_contains(&holder->items, outcome->item),
            .verdict = outcome->needed_bytes > 0 ? VERDICT_TOO_BIG : VERDICT_PENDING,
        };
    }
    for (size_t i = 0; i < outcome->n_results; i++) {
        arrival.tokens += outcome->results[i]->completion_tokens;
    }
    sheaf__outcome__free_unpacked(outcome, NULL);

    if (arrival.is_held) {
        range_set_remove(&holder->items, (struct range){arrival.item, arrival.item + 1});
    }
    return arrival;
}

void arrivals_receive(struct session *session, peer_id sender, Sheaf__Envelope *envelope,
                      size_t bytes)
{
    const Sheaf__Batch *batch = envelope->batch;
    struct worker *worker = session_find_worker(session, sender);

    if (worker && range_set_contains(&worker->batches, batch->number)) {
        tally_drop(&session->dispatcher->counters, DROP_REPEATED,
                   "job %s: worker %s: a batch that awaits the disk", session->id, worker->name);
        wire_free(envelope);
        return;
    }
    if (worker) {
        range_set_add(&worker->batches, (struct range){batch->number, batch->number + 1});
    }

    struct task *task = task_create(TASK_STORE_BATCH);
    task->worker = sender;
    task->envelope = envelope;
    task->bytes = bytes + sizeof *task + batch->n_outcomes * sizeof *task->arrivals;
    task->arrivals = memory_allocate(batch->n_outcomes, sizeof *task->arrivals);
    for (size_t i = 0; i < batch->n_outcomes; i++) {
        task->arrivals[i] = inspect(session, worker, &batch->outcomes[i]);
    }

    session->queued_bytes += task->bytes;
    store_thread_give(session->store_thread, task);
}

static void tell_verdict(struct session *session, peer_id sender, const struct arrival *arrival)
{
    struct event event = {.kind = EVENT_ITEM_STORED, .worker = sender, .item = arrival->item};

    if (arrival->verdict == VERDICT_TOO_BIG) {
        event.kind = EVENT_ITEM_TOO_BIG;
        event.needed_bytes = arrival->needed_bytes;
    }
    if (arrival->verdict != VERDICT_MALFORMED && arrival->verdict != VERDICT_NOT_HELD) {
        session_tell(session, event);
    }
}

static void count_drops(struct session *session, const struct task *task, const size_t *verdicts)
{
    struct dispatcher_counters *counters = &session->dispatcher->counters;
    const struct worker *worker = registry_find(&session->dispatcher->registry, task->worker);
    const char *name = worker ? worker->name : "unknown";

    if (verdicts[VERDICT_MALFORMED] + verdicts[VERDICT_FAILED] > 0) {
        tally_drop(counters, DROP_MALFORMED, "job %s: worker %s: %s", session->id, name,
                   task->cause ? task->cause->message : "an outcome that cannot be read");
    } else if (verdicts[VERDICT_NOT_HELD] > 0) {
        tally_drop(counters, DROP_STALE, "job %s: worker %s: a failure of an item that it lacks",
                   session->id, name);
    } else if (verdicts[VERDICT_DUPLICATE] == task->envelope->batch->n_outcomes) {
        tally_drop(counters, DROP_REPEATED, "job %s: worker %s: results that are stored already",
                   session->id, name);
    }
}

static void credit_worker(struct session *session, const struct task *task)
{
    struct worker *worker = registry_find(&session->dispatcher->registry, task->worker);
    if (!worker) {
        return;
    }

    const Sheaf__Batch *batch = task->envelope->batch;
    range_set_remove(&worker->batches, (struct range){batch->number, batch->number + 1});

    for (size_t i = 0; i < batch->n_outcomes; i++) {
        const struct arrival *arrival = &task->arrivals[i];
        if (arrival->verdict == VERDICT_STORED) {
            worker->results += arrival->results;
            rate_add(&worker->result_rate, arrival->results, session->dispatcher->now_ms);
            rate_add(&worker->token_rate, arrival->tokens, session->dispatcher->now_ms);
        }
    }
}

void arrivals_settle(struct session *session, const struct task *task)
{
    const Sheaf__Batch *batch = task->envelope->batch;
    session->queued_bytes -= task->bytes;
    session->uncommitted_bytes += task->bytes;

    size_t verdicts[VERDICT_COUNT] = {0};
    for (size_t i = 0; i < batch->n_outcomes; i++) {
        verdicts[task->arrivals[i].verdict]++;
        tell_verdict(session, task->worker, &task->arrivals[i]);
    }
    session_tell(session, (struct event){.kind = EVENT_BATCH_RECEIVED,
                                         .worker = task->worker,
                                         .batch = batch->number});

    count_drops(session, task, verdicts);
    credit_worker(session, task);
}
