#include "daemon/direct/request_store.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number_map.h"
#include "daemon/direct/fair_queue.h"
#include "daemon/direct/request_shard.h"
#include "store/accept.h"

struct request_store {
    struct job_store base;
    struct dispatcher *dispatcher;
    const char *job_id;
    struct fair_queue queue;
    struct range_set control; /* the finished items with which the job starts */

    /* The items that have a number and no results. Their places are reused. */
    struct direct_item **running;
    size_t running_capacity;
    struct number_map positions; /* by number, from 1 */

    struct store_status status; /* for the next take_status */
    struct store_task *last_done;
};

/* Items */

static struct direct_item *find_item(const struct request_store *self, uint64_t number)
{
    uint64_t position = number_map_get(&self->positions, number);
    return position > 0 ? self->running[position - 1] : NULL;
}

static void start_items(struct request_store *self)
{
    uint64_t capacity = dispatcher_job_supply(self->dispatcher, self->job_id).capacity;

    for (struct direct_item *item; (item = fair_queue_start(&self->queue, capacity));) {
        size_t count = self->queue.running_count;
        self->running = memory_grow(self->running, &self->running_capacity, count,
                                    sizeof(struct direct_item *));
        self->running[count - 1] = item;
        item->number = self->status.item_count++;
        number_map_set(&self->positions, item->number, count);
    }
}

static void stop_item(struct request_store *self, struct direct_item *item)
{
    fair_queue_stop(&self->queue, item);

    struct direct_item *last = self->running[self->queue.running_count];
    uint64_t position = number_map_get(&self->positions, item->number);
    self->running[position - 1] = last;
    number_map_set(&self->positions, last->number, position);
    number_map_set(&self->positions, item->number, 0);
    item->number = 0;
}

/* Requests */

static void announce_end(struct direct_request *request, enum direct_state state)
{
    request->state = state;
    request->listener.on_end(request->listener.context);
}

/* Its `cause` has been set, if the state has one. */
static void end_request(struct request_store *self, struct direct_request *request,
                        enum direct_state state)
{
    for (size_t i = 0; i < request->started_count; i++) {
        struct direct_item *item = &request->items[i];
        if (item->number != 0) {
            range_set_add(&self->status.dropped, (struct range){item->number, item->number + 1});
            stop_item(self, item);
        }
    }

    self->status.totals.total -= request->samples_left;
    fair_queue_remove(&self->queue, request);
    dispatcher_wake(self->dispatcher);
    announce_end(request, state);
}

void request_store_add(struct request_store *store, struct direct_request *request,
                       const char *owner)
{
    if (!fair_queue_add(&store->queue, request, owner, &request->cause)) {
        announce_end(request, DIRECT_OVERLOADED);
        return;
    }

    store->status.totals.total += request->samples_left;
    dispatcher_wake(store->dispatcher);
}

void request_store_drop_abandoned(struct request_store *store)
{
    size_t count = store->queue.request_count;
    struct direct_request **requests = fair_queue_list(&store->queue);
    for (size_t i = 0; i < count; i++) {
        if (requests[i]->listener.is_abandoned(requests[i]->listener.context)) {
            end_request(store, requests[i], DIRECT_CANCELLED);
        }
    }
    free(requests);
}

void request_store_fail_all(struct request_store *store, const char *cause)
{
    size_t count = store->queue.request_count;
    struct direct_request **requests = fair_queue_list(&store->queue);
    for (size_t i = 0; i < count; i++) {
        error_set(&requests[i]->cause, ERROR_SYSTEM, "%s", cause);
        end_request(store, requests[i], DIRECT_UNAVAILABLE);
    }
    free(requests);
}

/* Tasks */

static bool check_and_count(struct request_store *self, const struct direct_item *item,
                            const ProtobufCBinaryData *packed, struct error *error)
{
    Sheaf__Outcome *outcome = sheaf__outcome__unpack(NULL, packed->len, packed->data);
    assert(outcome);

    struct stored_item expected = {.number = item->number,
                                   .row = item->row,
                                   .first_sample = item->first_sample,
                                   .sample_count = item->sample_count};
    bool ok = accept_check_results(&expected, outcome->results, outcome->n_results, error);

    struct totals *totals = &self->status.totals;
    for (size_t i = 0; ok && i < outcome->n_results; i++) {
        totals->done++;
        totals->failed += outcome->results[i]->error != NULL;
        totals->prompt_tokens += outcome->results[i]->prompt_tokens;
        totals->completion_tokens += outcome->results[i]->completion_tokens;
    }
    sheaf__outcome__free_unpacked(outcome, NULL);
    return ok;
}

/* Takes the outcome, if there is room for it. */
static void finish_item(struct request_store *self, struct direct_item *item,
                        ProtobufCBinaryData *outcome)
{
    struct direct_request *request = item->request;
    stop_item(self, item);
    request->samples_left -= item->sample_count;

    if (request->bytes + outcome->len > DIRECT_OWNER_LIMIT_BYTES) {
        error_set(&request->cause, ERROR_BAD_SETTING,
                  "the prompts and results take more than %d bytes; ask for less, or use a batch",
                  DIRECT_OWNER_LIMIT_BYTES);
        end_request(self, request, DIRECT_REFUSED);
        return;
    }
    if (!fair_queue_charge(&self->queue, request, outcome->len, &request->cause)) {
        end_request(self, request, DIRECT_OVERLOADED);
        return;
    }

    item->outcome = *outcome;
    *outcome = (ProtobufCBinaryData){0};
    if (request->samples_left == 0) {
        end_request(self, request, DIRECT_COMPUTED);
    }
}

static enum verdict take_outcome(struct request_store *self, const struct incoming_result *incoming,
                                 ProtobufCBinaryData *outcome)
{
    struct direct_item *item = find_item(self, incoming->item);
    if (!item) {
        return VERDICT_DUPLICATE;
    }

    struct direct_request *request = item->request;
    if (check_and_count(self, item, outcome, &request->cause)) {
        finish_item(self, item, outcome);
        return VERDICT_STORED;
    }
    if (!incoming->is_held) {
        return VERDICT_MALFORMED;
    }

    error_prefix(&request->cause, "the worker's results were refused");
    end_request(self, request, DIRECT_UNAVAILABLE);
    return VERDICT_FAILED;
}

static void add_batch(struct request_store *self, struct store_task *task)
{
    Sheaf__Batch *batch = task->envelope->batch;
    for (size_t i = 0; i < batch->n_outcomes; i++) {
        struct incoming_result *incoming = &task->incoming[i];
        if (incoming->verdict == VERDICT_PENDING) {
            incoming->verdict = take_outcome(self, incoming, &batch->outcomes[i]);
        }
    }
}

/* The request's other items stop too, since they are likely to fail in the same way. */
static void add_failure(struct request_store *self, const struct store_task *task)
{
    struct direct_item *item = find_item(self, task->items.begin);
    if (!item) {
        return;
    }

    struct direct_request *request = item->request;
    error_set(&request->cause, task->cause->code, "%s",
              task->cause->code == ERROR_OUT_OF_MEMORY
                  ? "no worker has the memory for this request; shorten it, or lower max_tokens"
                  : "this request crashed its worker, even when run alone");
    end_request(self, request, DIRECT_REFUSED);
}

/* The control stands in for an item that was dropped after it was granted. */
static void read_shard(const struct request_store *self, struct store_task *task)
{
    struct request_shard shard = {0};
    for (uint64_t number = task->items.begin; number < task->items.end; number++) {
        if (!request_shard_add(&shard, number, find_item(self, number))) {
            break;
        }
    }
    task->shard = shard.message;
}

static void give(struct job_store *store, struct store_task *task)
{
    struct request_store *self = (struct request_store *)store;
    if (task->kind == STORE_TASK_ADD_BATCH) {
        add_batch(self, task);
    } else if (task->kind == STORE_TASK_ADD_FAILURE) {
        add_failure(self, task);
    } else if (task->kind == STORE_TASK_READ_SHARD) {
        read_shard(self, task);
    }

    task->next = NULL;
    *(self->status.done ? &self->last_done->next : &self->status.done) = task;
    self->last_done = task;
    dispatcher_wake(self->dispatcher);
}

static void take_status(struct job_store *store, struct store_status *out)
{
    struct request_store *self = (struct request_store *)store;
    if (self->queue.request_count > 0) {
        start_items(self);
    }

    *out = self->status;
    self->status.done = NULL;
    self->status.dropped = (struct range_set){0};
}

/* The job */

static void stop(struct job_store *store)
{
    ((struct request_store *)store)->status.has_ended = true;
}

/* The store outlives its job, so that it can start another. */
static void leave_job(struct job_store *store)
{
    (void)store;
}

/* Workers tell the job from an earlier one, whose items had the same numbers, by its revision. */
static void start_job(struct request_store *self)
{
    assert(self->queue.request_count == 0);
    store_task_free_all(self->status.done);
    range_set_free(&self->status.dropped);
    self->status = (struct store_status){.item_count = self->base.item_count};

    self->base.job_revision++;
    dispatcher_add_job_store(self->dispatcher, &self->base,
                             &(struct job_options){.is_endless = true});
}

void request_store_restart(struct request_store *store)
{
    dispatcher_forget_job(store->dispatcher, store->job_id);
    start_job(store);
}

struct request_store *request_store_create(struct dispatcher *dispatcher,
                                           const Sheaf__JobHeader *header)
{
    struct request_store *self = memory_allocate(1, sizeof *self);
    self->base = (struct job_store){
        .give = give,
        .take_status = take_status,
        .stop = stop,
        .destroy = leave_job,
        .header = header,
        .item_count = 1,
        .finished = &self->control,
        .good_item = {0, 1},
    };
    range_set_add(&self->control, self->base.good_item);
    self->dispatcher = dispatcher;
    self->job_id = header->seal->job_id;

    start_job(self);
    return self;
}

void request_store_destroy(struct request_store *store)
{
    assert(store->queue.request_count == 0);
    store_task_free_all(store->status.done);
    range_set_free(&store->status.dropped);
    range_set_free(&store->control);
    number_map_free(&store->positions);
    free(store->running);
    free(store);
}
