/* A worker: a real pending work around a model engine, with a supervisor that starts the next. */
#include <string.h>

#include "base/memory.h"
#include "tests/simulation/world.h"

static void post(struct worker *worker, struct message message)
{
    message.slot = worker->slot;
    message.worker = worker->id;
    world_post(worker->world, message);
}

static bool send_packed(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    (void)to;
    struct message message = {.kind = MESSAGE_PACKED};
    buffer_append(&message.packed, bytes, size);
    post((struct worker *)transport, message);
    return true;
}

static const struct transport_kind network_kind = {.send = send_packed};

void worker_start(struct worker *worker)
{
    struct world *world = worker->world;
    pending_work_destroy(worker->pending_work);

    worker->transport.kind = &network_kind;
    worker->id = ++world->workers_started * world->worker_count + worker->slot;
    worker->pending_work = pending_work_create();
    worker->phase = WORKER_IDLE;
    worker->is_leaving = false;
    worker->is_hung = false;
    worker->steps_worked = 0;
    worker->task_count = 0;
}

static void end(struct worker *worker, enum message_kind news)
{
    worker->crashes += news == MESSAGE_CRASH;
    post(worker, (struct message){.kind = news});
    worker_start(worker);
}

static void remove_task(struct worker *worker, size_t position)
{
    struct task *task = &worker->tasks[position];
    memmove(task, task + 1, (--worker->task_count - position) * sizeof *task);
}

static size_t find_task(const struct worker *worker, uint64_t item)
{
    size_t position = 0;
    while (position < worker->task_count && worker->tasks[position].item != item) {
        position++;
    }
    return position;
}

static void take_grant(struct worker *worker, const struct effect *grant)
{
    if (worker->is_leaving) {
        pending_work_return(worker->pending_work, grant->items);
        return;
    }
    if (!pending_work_add_lease(worker->pending_work, grant->lease, grant->items, grant->alone)) {
        return;
    }

    if (grant->alone) {
        worker->task_count = 0;
    }
    for (uint64_t item = grant->items.begin; item < grant->items.end; item++) {
        if (find_task(worker, item) == worker->task_count) {
            worker->tasks = memory_grow(worker->tasks, &worker->task_capacity,
                                        worker->task_count + 1, sizeof *worker->tasks);
            worker->tasks[worker->task_count++] = (struct task){.item = item};
        }
    }
}

static void withdraw(struct worker *worker, uint64_t item)
{
    pending_work_withdraw(worker->pending_work, &item, 1);
    size_t position = find_task(worker, item);
    if (position < worker->task_count) {
        remove_task(worker, position);
    }
}

void worker_receive(struct worker *worker, const struct message *message)
{
    const struct effect *effect = &message->effect;

    if (message->kind == MESSAGE_CREDIT) {
        pending_work_add_credit(worker->pending_work, message->allowed_bytes);
    } else if (effect->kind == EFFECT_LOAD && worker->phase == WORKER_IDLE) {
        worker->phase = WORKER_LOADING;
        pending_work_reset(worker->pending_work, "job", 0, LEASE_MS * 2 / 3);
    } else if (effect->kind == EFFECT_GRANT) {
        take_grant(worker, effect);
    } else if (effect->kind == EFFECT_WITHDRAW) {
        withdraw(worker, effect->items.begin);
    } else if (effect->kind == EFFECT_ACKNOWLEDGE) {
        pending_work_acknowledge(worker->pending_work, &effect->batch, 1);
    } else if (effect->kind == EFFECT_WORKER_STALLED) {
        world_require(worker->world, worker->is_hung, "only a hung engine is found stuck");
        end(worker, MESSAGE_CRASH);
    }
}

/* Hands the item back, unless it `was_run`. */
static void finish_task(struct worker *worker, size_t position, bool was_run)
{
    struct finished_item finished = {.item = worker->tasks[position].item};
    const struct item *item = &worker->world->items[finished.item];
    remove_task(worker, position);

    if (was_run) {
        bool fits = item->needed_bytes <= worker->memory_bytes;
        struct outcome outcome = {finished.item, fits ? 0 : item->needed_bytes};
        buffer_append(&finished.outcome, &outcome, sizeof outcome);
        memset(buffer_extend(&finished.outcome, item->result_bytes), 0, item->result_bytes);
    }
    pending_work_add_finished(worker->pending_work,
                              &(struct finished_list){.items = &finished, .count = 1});
}

static bool must_die(struct worker *worker)
{
    worker->steps_worked += worker->task_count > 0 || worker->steps_worked > 0;

    switch (worker->nature) {
    case HOST_DIES_LOADING:
        return worker->phase != WORKER_IDLE;
    case HOST_DIES_AT_ONCE:
        return worker->steps_worked > 0;
    case HOST_DIES_SOON:
        return worker->steps_worked > BAD_HOST_STEPS;
    default:
        return false;
    }
}

static void compute(struct worker *worker)
{
    worker->progress++;

    for (size_t i = worker->task_count; i-- > 0;) {
        struct task *task = &worker->tasks[i];
        const struct item *item = &worker->world->items[task->item];

        if (worker->is_leaving && task->steps_done == 0) {
            finish_task(worker, i, false);
        } else if (i >= worker->capacity || ++task->steps_done < item->steps) {
            continue;
        } else if (item->nature == ITEM_PLAIN) {
            finish_task(worker, i, true);
        } else if (item->nature == ITEM_HANGS) {
            worker->is_hung = true;
        } else {
            end(worker, MESSAGE_CRASH);
            return;
        }
    }
}

static void send_heartbeat(struct worker *worker)
{
    Sheaf__Heartbeat heartbeat = SHEAF__HEARTBEAT__INIT;
    heartbeat.name = (char *)"worker";
    heartbeat.has_phase = heartbeat.has_capacity = heartbeat.has_memory_bytes = true;
    heartbeat.has_slot = true;
    heartbeat.slot = worker->slot + 1;
    heartbeat.has_progress = heartbeat.has_leaving = true;
    heartbeat.phase = SHEAF__HEARTBEAT__PHASE__PHASE_IDLE + (worker->phase - WORKER_IDLE);
    heartbeat.capacity = worker->capacity;
    heartbeat.memory_bytes = worker->memory_bytes;
    heartbeat.progress = worker->progress;
    heartbeat.leaving = worker->is_leaving;
    pending_work_send_heartbeat(worker->pending_work, &worker->transport, heartbeat);
}

static void suffer_faults(struct worker *worker)
{
    struct world *world = worker->world;
    struct faults *faults = &world->faults;
    uint64_t until_ms = world->now_ms + world_draw(world, 3 * (size_t)LEASE_MS);

    if (world_chance(world, faults->partition)) {
        worker->cut_off_until_ms = until_ms;
    } else if (world_chance(world, faults->freeze)) {
        worker->frozen_until_ms = until_ms;
    } else if (world_chance(world, faults->host_loss)) {
        worker_start(worker);
    } else if (world_chance(world, faults->drain)) {
        worker->is_leaving = true;
    } else if (faults->innocent_crashes > 0 && world_chance(world, 10)) {
        faults->innocent_crashes--;
        end(worker, MESSAGE_CRASH);
    }
}

void worker_step(struct worker *worker)
{
    uint64_t now_ms = worker->world->now_ms;
    suffer_faults(worker);
    if (now_ms < worker->frozen_until_ms) {
        return;
    }

    if (must_die(worker)) {
        end(worker, MESSAGE_CRASH);
    }
    if (!worker->is_hung) {
        compute(worker);
    }
    if (worker->is_leaving && worker->task_count == 0 &&
        pending_work_is_settled(worker->pending_work)) {
        end(worker, MESSAGE_GOODBYE);
    }

    pending_work_send(worker->pending_work, &worker->transport, now_ms);
    if (now_ms >= worker->heartbeat_due_ms) {
        send_heartbeat(worker);
        worker->heartbeat_due_ms = now_ms + HEARTBEAT_MS;
        worker->phase = worker->phase == WORKER_LOADING ? WORKER_READY : worker->phase;
    }
}
