#include "daemon/dispatch/store_task.h"

#include <assert.h>
#include <malloc.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "transport/wire.h"

enum {
    LARGE_COMMIT_BYTES = 4 << 20
};

struct store_task *store_task_create(enum store_task_kind kind)
{
    struct store_task *task = memory_allocate(1, sizeof *task);
    task->kind = kind;
    return task;
}

void store_task_free(struct store_task *task)
{
    wire_free(task->envelope);
    free(task->incoming);
    free(task->cause);
    if (task->shard) {
        sheaf__shard__free_unpacked(task->shard, NULL);
    }
    free(task);
}

void store_task_free_all(struct store_task *first)
{
    while (first) {
        struct store_task *next = first->next;
        store_task_free(first);
        first = next;
    }
}

/* The item fails, because running it again would give the same malformed results. */
static bool refuse_outcome(struct store_task *task, struct store *store,
                           struct incoming_result *incoming, struct error *error)
{
    struct error cause;
    error_set(&cause, ERROR_SYSTEM, "the worker's results were refused: %s", error->message);
    if (!task->cause) {
        task->cause = memory_copy(error, sizeof *error);
    }

    if (incoming->is_held &&
        store_add_failure(store, incoming->item, &cause, NULL, error) == STORE_FAILED) {
        return false;
    }
    incoming->verdict = incoming->is_held ? VERDICT_FAILED : VERDICT_MALFORMED;
    return true;
}

static bool store_outcome(struct store_task *task, struct store *store,
                          struct incoming_result *incoming, const Sheaf__Outcome *outcome,
                          struct error *error)
{
    for (size_t i = 0; i < outcome->n_results; i++) {
        Sheaf__Provenance *provenance = outcome->results[i]->provenance;
        if (provenance) {
            provenance->has_attempts = true;
            provenance->attempts = incoming->attempts;
        }
    }

    switch (store_add(store, incoming->item, outcome->results, outcome->n_results, error)) {
    case STORE_ADDED:
        incoming->verdict = VERDICT_STORED;
        return true;
    case STORE_DUPLICATE:
        incoming->verdict = VERDICT_DUPLICATE;
        return true;
    case STORE_REJECTED:
        return refuse_outcome(task, store, incoming, error);
    case STORE_FAILED:
        break;
    }
    return false;
}

/* Outcomes wait packed, since unpacked they can take many times the memory. */
static bool store_batch(struct store_task *task, struct store *store, struct error *error)
{
    const Sheaf__Batch *batch = task->envelope->batch;

    for (size_t i = 0; i < batch->n_outcomes; i++) {
        if (task->incoming[i].verdict != VERDICT_PENDING) {
            continue;
        }

        ProtobufCBinaryData *packed = &batch->outcomes[i];
        Sheaf__Outcome *outcome = sheaf__outcome__unpack(NULL, packed->len, packed->data);
        assert(outcome);
        bool ok = store_outcome(task, store, &task->incoming[i], outcome, error);
        sheaf__outcome__free_unpacked(outcome, NULL);
        if (!ok) {
            return false;
        }

        /* The store has its own copy now. */
        free(packed->data);
        *packed = (ProtobufCBinaryData){0};
    }
    return true;
}

static bool store_failure(const struct store_task *task, struct store *store, struct error *error)
{
    Sheaf__Provenance provenance = SHEAF__PROVENANCE__INIT;
    provenance.has_attempts = true;
    provenance.attempts = task->attempts;
    return store_add_failure(store, task->items.begin, task->cause, &provenance, error) !=
           STORE_FAILED;
}

static bool read_shard(struct store_task *task, struct store *store, struct error *error)
{
    task->shard = store_read_shard(store, task->items, SHARD_LIMIT_BYTES, error);
    return task->shard != NULL;
}

static bool commit(struct store_task *task, struct store *store, struct error *error)
{
    size_t bytes = store_pending_bytes(store);
    uint64_t began_ns = clock_now_ns();
    bool ok = store_commit(store, error);
    task->duration_ns = bytes > 0 ? clock_now_ns() - began_ns : 0;

    /* Each thread has its own heap, and each would otherwise stay at its own peak. */
    if (ok && bytes >= LARGE_COMMIT_BYTES) {
        malloc_trim(0);
    }
    return ok;
}

bool store_task_perform(struct store_task *task, struct store *store, const atomic_bool *stop,
                        struct error *error)
{
    switch (task->kind) {
    case STORE_TASK_ADD_BATCH:
        return store_batch(task, store, error);
    case STORE_TASK_ADD_FAILURE:
        return store_failure(task, store, error);
    case STORE_TASK_READ_SHARD:
        return read_shard(task, store, error);
    case STORE_TASK_COMMIT:
        return commit(task, store, error);
    case STORE_TASK_FINISH:
        return store_finish_unless(store, stop, error);
    case STORE_TASK_CRASH:
        break;
    }
    return true;
}
