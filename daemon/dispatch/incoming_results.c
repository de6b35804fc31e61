#include "daemon/dispatch/incoming_results.h"

#include "base/memory.h"
#include "daemon/dispatch/drop_counts.h"
#include "transport/wire.h"

static bool holds_failure(const Sheaf__Outcome *outcome)
{
    for (size_t i = 0; i < outcome->n_results; i++) {
        if (outcome->results[i]->error) {
            return true;
        }
    }
    return false;
}

/* Reads what the dispatcher needs to know of an outcome. */
static struct incoming_result inspect(struct active_job *job, peer_id sender,
                                      const ProtobufCBinaryData *packed)
{
    Sheaf__Outcome *outcome = sheaf__outcome__unpack(NULL, packed->len, packed->data);
    if (!outcome || !outcome->has_item) {
        protobuf_c_message_free_unpacked((ProtobufCMessage *)outcome, NULL);
        return (struct incoming_result){.verdict = VERDICT_MALFORMED};
    }

    struct incoming_result incoming = {
        .item = outcome->item,
        .needed_bytes = outcome->needed_bytes,
        .results = outcome->n_results,
        .attempts = coordinator_attempt(job->coordinator, outcome->item),
        .is_held = coordinator_awaits_item(job->coordinator, sender, outcome->item),
    };
    if (outcome->needed_bytes > 0) {
        incoming.verdict = VERDICT_TOO_BIG;
    } else if (!incoming.is_held && holds_failure(outcome)) {
        incoming.verdict = VERDICT_NOT_HELD;
    }
    for (size_t i = 0; i < outcome->n_results; i++) {
        incoming.tokens += outcome->results[i]->completion_tokens;
    }
    sheaf__outcome__free_unpacked(outcome, NULL);

    if (incoming.is_held) {
        active_job_tell(
            job,
            (struct event){.kind = EVENT_ITEM_ARRIVED, .worker = sender, .item = incoming.item});
    }
    return incoming;
}

void incoming_results_receive(struct active_job *job, peer_id sender, Sheaf__Envelope *envelope,
                              size_t bytes)
{
    const Sheaf__Batch *batch = envelope->batch;
    struct worker *worker = worker_table_find(&job->shared->workers, sender);
    bool serves_job = worker && worker->job == job;

    if (serves_job && range_set_contains(&worker->batches, batch->number)) {
        drop_counts_add(&job->shared->counters, DROP_REPEATED,
                        "job %s: worker %s: a batch that awaits the disk", job->id, worker->name);
        wire_free(envelope);
        return;
    }
    if (serves_job) {
        range_set_add(&worker->batches, (struct range){batch->number, batch->number + 1});
    }

    struct store_task *task = store_task_create(STORE_TASK_ADD_BATCH);
    task->worker = sender;
    task->envelope = envelope;
    task->bytes = bytes + sizeof *task + batch->n_outcomes * sizeof *task->incoming;
    task->incoming = memory_allocate(batch->n_outcomes, sizeof *task->incoming);
    for (size_t i = 0; i < batch->n_outcomes; i++) {
        task->incoming[i] = inspect(job, sender, &batch->outcomes[i]);
    }

    job->queued_bytes += task->bytes;
    job->shared->counters.pending_bytes += task->bytes;
    active_job_give(job, task);
}

static void tell_verdict(struct active_job *job, peer_id sender,
                         const struct incoming_result *incoming)
{
    struct event event = {.kind = EVENT_ITEM_STORED, .worker = sender, .item = incoming->item};

    if (incoming->verdict == VERDICT_TOO_BIG) {
        event.kind = EVENT_ITEM_TOO_BIG;
        event.needed_bytes = incoming->needed_bytes;
    }
    if (incoming->verdict != VERDICT_MALFORMED && incoming->verdict != VERDICT_NOT_HELD) {
        active_job_tell(job, event);
    }
}

static void count_drops(struct active_job *job, const struct store_task *task,
                        const size_t *verdicts)
{
    struct dispatch_counters *counters = &job->shared->counters;
    const struct worker *worker = worker_table_find(&job->shared->workers, task->worker);
    const char *name = worker ? worker->name : "unknown";

    if (verdicts[VERDICT_MALFORMED] + verdicts[VERDICT_FAILED] > 0) {
        drop_counts_add(counters, DROP_MALFORMED, "job %s: worker %s: %s", job->id, name,
                        task->cause ? task->cause->message : "an outcome that cannot be read");
    } else if (verdicts[VERDICT_NOT_HELD] > 0) {
        drop_counts_add(counters, DROP_STALE,
                        "job %s: worker %s: a failure of an item that it lacks", job->id, name);
    } else if (verdicts[VERDICT_DUPLICATE] == task->envelope->batch->n_outcomes) {
        drop_counts_add(counters, DROP_REPEATED,
                        "job %s: worker %s: results that are stored already", job->id, name);
    }
}

static void count_results(struct active_job *job, const struct store_task *task)
{
    struct worker *worker = worker_table_find(&job->shared->workers, task->worker);
    if (!worker) {
        return;
    }

    const Sheaf__Batch *batch = task->envelope->batch;
    range_set_remove(&worker->batches, (struct range){batch->number, batch->number + 1});

    for (size_t i = 0; i < batch->n_outcomes; i++) {
        const struct incoming_result *incoming = &task->incoming[i];
        if (incoming->verdict == VERDICT_STORED) {
            worker->results += incoming->results;
            rate_add(&worker->result_rate, incoming->results, job->shared->now_ms);
            rate_add(&worker->token_rate, incoming->tokens, job->shared->now_ms);
        }
    }
}

void incoming_results_finish(struct active_job *job, const struct store_task *task)
{
    const Sheaf__Batch *batch = task->envelope->batch;
    job->queued_bytes -= task->bytes;
    job->uncommitted_bytes += task->bytes;

    size_t verdicts[VERDICT_COUNT] = {0};
    for (size_t i = 0; i < batch->n_outcomes; i++) {
        verdicts[task->incoming[i].verdict]++;
        tell_verdict(job, task->worker, &task->incoming[i]);
    }
    active_job_tell(job, (struct event){.kind = EVENT_BATCH_RECEIVED,
                                        .worker = task->worker,
                                        .batch = batch->number});

    count_drops(job, task, verdicts);
    count_results(job, task);
}
