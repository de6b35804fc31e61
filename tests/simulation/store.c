/* A job's store in memory, with a disk that is slow and fails. It checks each task that it gets. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/log.h"
#include "base/memory.h"
#include "tests/simulation/world.h"

enum {
    RETRY_MS = 1000
};

struct received_batch {
    peer_id worker;
    uint64_t number;
    struct range_set items;
};

struct model_store {
    struct job_store base;
    struct world *world;
    struct job *job;
    uint64_t opened_ms;
    Sheaf__JobHeader header;
    Sheaf__Seal seal;
    struct range_set finished;

    struct store_task *waiting;
    struct store_status status;
    uint64_t began_ms; /* of the first waiting task; 0 until it has begun */
    uint64_t due_ms;
    bool is_stopping;
    uint64_t pending_bytes;

    struct received_batch *batches;
    size_t batch_count;
    size_t batch_capacity;
};

/* Checks */

static void check_grant(struct model_store *self, const struct store_task *task)
{
    for (uint64_t number = task->items.begin; number < task->items.end; number++) {
        const struct item *item = &self->job->items[number];
        bool is_control = task->alone && (!item->has_failed || item->nature == ITEM_GIVES_ERROR);
        world_require(self->world, item->record == RECORD_NONE || is_control,
                      "no stored item is granted, except as a control");
    }
    log_write(LOG_LEVEL_INFO, "job %s: worker %" PRIu64 " gets items [%" PRIu64 ", %" PRIu64 ")%s",
              self->job->id, task->worker, task->items.begin, task->items.end,
              task->alone ? " alone" : "");
}

static void check_failure(struct model_store *self, const struct store_task *task)
{
    struct world *world = self->world;
    const struct item *item = &self->job->items[task->items.begin];
    log_write(LOG_LEVEL_INFO, "job %s: item %" PRIu64 " fails: %s", self->job->id,
              task->items.begin, task->cause->message);

    if (task->cause->code == ERROR_WORKER_CRASH) {
        world->paths[PATH_FAIL_CRASHING]++;
        world_require(world, item->nature >= ITEM_CRASHES, "only poison fails as crashing");
        return;
    }

    uint64_t heard_ms = world->daemon.large_worker_ms;
    bool has_large_worker = heard_ms >= self->opened_ms && world->now_ms - heard_ms < LEASE_MS;
    uint64_t most_bytes = has_large_worker ? LARGE_MEMORY_BYTES : SMALL_MEMORY_BYTES;
    world->paths[PATH_FAIL_TOO_BIG]++;
    world_require(world, item->needed_bytes > most_bytes, "only what fits nowhere is too big");
}

static void check_commit(const struct model_store *self)
{
    for (const struct store_task *task = self->waiting; task; task = task->next) {
        world_require(self->world, task->kind != STORE_TASK_COMMIT,
                      "one commit is under way at a time");
    }
}

void model_store_check_acknowledgement(const struct model_store *store, peer_id worker,
                                       uint64_t batch)
{
    /* An acknowledgement may be that of the first copy, while a repeat awaits its commit. */
    const struct received_batch *found = store->batches;
    size_t left = store->batch_count;
    while (left > 0 && (found->worker != worker || found->number != batch)) {
        found++;
        left--;
    }
    world_require(store->world, left > 0, "only what arrived is acknowledged");

    for (size_t i = 0; i < found->items.count; i++) {
        struct range items = found->items.ranges[i];
        for (uint64_t item = items.begin; item < items.end; item++) {
            world_require(store->world, store->job->items[item].record == RECORD_DURABLE,
                          "nothing is acknowledged before it is durable");
        }
    }
}

/* Tasks */

static enum verdict add(struct model_store *self, uint64_t number, bool has_failed, size_t bytes)
{
    struct item *item = &self->job->items[number];
    if (item->record != RECORD_NONE) {
        return VERDICT_DUPLICATE;
    }

    item->record = RECORD_PENDING;
    item->has_failed = has_failed;
    self->pending_bytes += bytes;
    self->world->held_bytes += bytes;
    return VERDICT_STORED;
}

static size_t batch_bytes(const struct store_task *task)
{
    size_t bytes = 0;
    for (size_t i = 0; task->envelope && i < task->envelope->batch->n_outcomes; i++) {
        bytes += task->envelope->batch->outcomes[i].len;
    }
    return bytes;
}

static void add_batch(struct model_store *self, struct store_task *task)
{
    const Sheaf__Batch *sent = task->envelope->batch;
    struct received_batch batch = {.worker = task->worker, .number = sent->number};
    self->world->held_bytes -= batch_bytes(task);

    for (size_t i = 0; i < sent->n_outcomes; i++) {
        struct incoming_result *incoming = &task->incoming[i];
        bool has_failed = self->job->items[incoming->item].nature == ITEM_GIVES_ERROR;
        world_require(self->world,
                      incoming->verdict == VERDICT_PENDING || incoming->needed_bytes > 0 ||
                          has_failed,
                      "a success counts, whoever sends it");

        if (incoming->verdict == VERDICT_PENDING) {
            incoming->verdict = add(self, incoming->item, has_failed, sent->outcomes[i].len);
            range_set_add(&batch.items, (struct range){incoming->item, incoming->item + 1});
        }
    }

    self->batches =
        memory_grow(self->batches, &self->batch_capacity, self->batch_count + 1, sizeof batch);
    self->batches[self->batch_count++] = batch;
}

static Sheaf__Shard *read_shard(struct world *world, struct range items)
{
    Sheaf__Shard *shard = memory_copy(&(Sheaf__Shard)SHEAF__SHARD__INIT, sizeof *shard);
    shard->n_rows = 1;
    shard->rows = memory_allocate(1, sizeof(Sheaf__Row *));
    shard->rows[0] = memory_copy(&(Sheaf__Row)SHEAF__ROW__INIT, sizeof(Sheaf__Row));

    shard->n_items = items.end - items.begin;
    if (world_chance(world, world->faults.short_shard)) {
        shard->n_items = 1 + world_draw(world, shard->n_items);
    }
    world->items_begun += shard->n_items;

    shard->items = memory_allocate(shard->n_items, sizeof(Sheaf__ShardItem *));
    for (size_t i = 0; i < shard->n_items; i++) {
        Sheaf__ShardItem item = SHEAF__SHARD_ITEM__INIT;
        item.has_number = item.has_sample_count = true;
        item.number = items.begin + i;
        item.sample_count = 1;
        shard->items[i] = memory_copy(&item, sizeof item);
    }
    return shard;
}

static void commit(struct model_store *self)
{
    for (size_t i = 0; i < self->job->item_count; i++) {
        struct item *item = &self->job->items[i];
        if (item->record == RECORD_PENDING) {
            item->record = RECORD_DURABLE;
            item->commits++;
            self->status.totals.done++;
        }
    }
    self->world->held_bytes -= self->pending_bytes;
    self->pending_bytes = 0;
    self->world->paths[PATH_COMMIT]++;
}

static bool perform(struct model_store *self, struct store_task *task)
{
    switch (task->kind) {
    case STORE_TASK_ADD_BATCH:
        add_batch(self, task);
        break;
    case STORE_TASK_ADD_FAILURE:
        add(self, task->items.begin, true, 0);
        break;
    case STORE_TASK_READ_SHARD:
        task->shard = read_shard(self->world, task->items);
        break;
    case STORE_TASK_COMMIT:
    case STORE_TASK_FINISH:
        /* A job whose last commit fails has failed, which no schedule asks for. */
        if (!self->is_stopping && world_chance(self->world, self->world->faults.commit_failure)) {
            return false;
        }
        commit(self);
        break;
    case STORE_TASK_CRASH:
        break;
    }
    return true;
}

/* The queue */

static void append(struct store_task **list, struct store_task *task)
{
    while (*list) {
        list = &(*list)->next;
    }
    task->next = NULL;
    *list = task;
}

static bool is_due(struct model_store *self, const struct store_task *task)
{
    struct world *world = self->world;
    if (self->began_ms == 0) {
        bool is_slow = task->kind == STORE_TASK_COMMIT;
        self->began_ms = world->now_ms;
        self->due_ms = world->now_ms + (is_slow ? world_draw(world, 3 * (size_t)STEP_MS) : 0);
    }
    return world->now_ms >= size_max(self->due_ms, self->job->disk_stalled_until_ms);
}

bool model_store_step(struct model_store *store)
{
    for (struct store_task *task; (task = store->waiting) && is_due(store, task);) {
        if (!perform(store, task)) {
            error_set(&store->status.pause_cause, ERROR_SYSTEM, "the disk is full");
            store->status.failures++;
            store->due_ms = store->world->now_ms + RETRY_MS;
            return true;
        }

        store->waiting = task->next;
        store->began_ms = 0;
        store->status.pause_cause.code = ERROR_NONE;
        append(&store->status.done, task);
    }

    store->status.has_ended = store->is_stopping && !store->waiting;
    return store->status.done != NULL;
}

static void give(struct job_store *store, struct store_task *task)
{
    struct model_store *self = (struct model_store *)store;
    struct world *world = self->world;
    world_require(world, !self->is_stopping, "a store that is stopping gets no task");

    if (task->kind == STORE_TASK_READ_SHARD) {
        check_grant(self, task);
    } else if (task->kind == STORE_TASK_ADD_FAILURE) {
        check_failure(self, task);
    } else if (task->kind == STORE_TASK_COMMIT) {
        check_commit(self);
    }

    world->held_bytes += batch_bytes(task);
    world->most_held_bytes = size_max(world->most_held_bytes, world->held_bytes);
    append(&self->waiting, task);
}

static void take_status(struct job_store *store, struct store_status *out)
{
    struct model_store *self = (struct model_store *)store;
    *out = self->status;
    out->busy_ms = self->began_ms > 0 ? self->world->now_ms - self->began_ms : 0;
    self->status.done = NULL;
}

static void stop(struct job_store *store)
{
    struct model_store *self = (struct model_store *)store;
    self->is_stopping = true;
    append(&self->waiting, store_task_create(STORE_TASK_COMMIT));
}

/* Unless the store has ended, this is the daemon's crash. */
static void destroy(struct job_store *store)
{
    struct model_store *self = (struct model_store *)store;
    for (const struct store_task *task = self->waiting; task; task = task->next) {
        self->world->held_bytes -= batch_bytes(task);
    }
    self->world->held_bytes -= self->pending_bytes;
    store_task_free_all(self->waiting);
    store_task_free_all(self->status.done);

    for (size_t i = 0; i < self->batch_count; i++) {
        range_set_free(&self->batches[i].items);
    }
    free(self->batches);
    range_set_free(&self->finished);
    self->job->store = NULL;
    free(self);
}

struct job_store *model_store_open(struct world *world, struct job *job)
{
    struct model_store *self = memory_allocate(1, sizeof *self);
    self->world = world;
    self->job = job;
    self->opened_ms = world->now_ms;
    self->seal = (Sheaf__Seal)SHEAF__SEAL__INIT;
    self->seal.job_id = job->id;
    self->header = (Sheaf__JobHeader)SHEAF__JOB_HEADER__INIT;
    self->header.seal = &self->seal;
    self->base = (struct job_store){
        .give = give,
        .take_status = take_status,
        .stop = stop,
        .destroy = destroy,
        .header = &self->header,
        .job_revision = 1,
        .item_count = job->item_count,
        .finished = &self->finished,
        .totals.total = job->item_count,
    };

    for (uint64_t i = 0; i < job->item_count; i++) {
        struct item *item = &job->items[i];
        if (item->record == RECORD_DURABLE) {
            range_set_add(&self->finished, (struct range){i, i + 1});
            self->base.good_item =
                item->has_failed ? self->base.good_item : (struct range){i, i + 1};
            self->base.totals.done++;
        } else {
            item->record = RECORD_NONE;
        }
    }

    self->status.totals = self->base.totals;
    job->store = self;
    return &self->base;
}
