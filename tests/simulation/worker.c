/* A worker: real pending work around a model engine, with a supervisor that starts the next. It
 * answers messages as worker/worker_loop.c does. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "proto/framing.h"
#include "tests/simulation/world.h"

enum {
    CRASH_REPORTS = 3,
    ACKNOWLEDGEMENT_PATIENCE_MS = 4 * LEASE_MS,
    ENGINE_PATIENCE_MS = 5 * LEASE_MS,
};

/* Starting and ending */

static bool send_message(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    (void)to;
    struct worker *worker = (struct worker *)transport;
    world_post(worker->world, &worker->world->to_daemon, worker->process.id, bytes, size);
    return true;
}

void worker_free(struct worker *worker)
{
    pending_work_destroy(worker->process.pending_work);
    free(worker->process.items);
}

void worker_start(struct worker *worker)
{
    static const struct transport_kind network = {.send = send_message};
    struct world *world = worker->world;
    worker_free(worker);

    worker->transport.kind = &network;
    worker->process = (struct process){
        .id = ++world->workers_started * world->worker_count + worker->slot,
        .pending_work = pending_work_create(),
        .phase = SHEAF__HEARTBEAT__PHASE__PHASE_IDLE,
    };
}

static void crash(struct worker *worker, const char *cause)
{
    peer_id crashed = worker->process.id;
    log_write(LOG_LEVEL_INFO, "worker %" PRIu64 " in slot %zu dies of %s", crashed, worker->slot,
              cause);

    worker->crashes++;
    worker_start(worker);
    worker->process.crashed_peer = crashed;
    worker->process.crash_reports_left = CRASH_REPORTS;
}

static void leave_job(struct process *process)
{
    if (process->job && !process->is_leaving) {
        process->is_leaving = true;
        process->heartbeat_due_ms = 0;
    }
}

static void drop_job(struct process *process)
{
    pending_work_reset(process->pending_work, NULL, 0, 0);
    process->job = NULL;
    process->phase = SHEAF__HEARTBEAT__PHASE__PHASE_IDLE;
    process->is_leaving = false;
    process->unwanted_ms = 0;
    process->item_count = 0;
    process->heartbeat_due_ms = 0;
}

static void go_on_leaving(struct worker *worker)
{
    struct process *process = &worker->process;
    uint64_t now_ms = worker->world->now_ms;
    bool is_unwanted = process->unwanted_ms > 0;

    if (process->is_hung) {
        if (is_unwanted && now_ms - process->unwanted_ms >= ENGINE_PATIENCE_MS) {
            crash(worker, "a hang in a job that it has left");
        }
    } else if (is_unwanted || now_ms - process->busy_ms >= ACKNOWLEDGEMENT_PATIENCE_MS ||
               (process->item_count == 0 && pending_work_is_settled(process->pending_work))) {
        drop_job(process);
    }
}

/* Receiving */

static void remove_item(struct process *process, size_t position)
{
    struct running_item *item = &process->items[position];
    memmove(item, item + 1, (--process->item_count - position) * sizeof *item);
}

static size_t find_item(const struct process *process, uint64_t item)
{
    size_t position = 0;
    while (position < process->item_count && process->items[position].item != item) {
        position++;
    }
    return position;
}

static void take_lease(struct process *process, const Sheaf__Lease *lease)
{
    uint64_t first = lease->shard->items[0]->number;
    struct range items = {first, first + lease->shard->n_items};
    if (process->is_leaving) {
        pending_work_return(process->pending_work, items);
        return;
    }
    if (!pending_work_add_lease(process->pending_work, lease->id, items, lease->alone)) {
        return;
    }

    if (lease->alone) {
        process->item_count = 0;
    }
    for (uint64_t item = items.begin; item < items.end; item++) {
        if (find_item(process, item) == process->item_count) {
            process->items = memory_grow(process->items, &process->item_capacity,
                                         process->item_count + 1, sizeof *process->items);
            process->items[process->item_count++] = (struct running_item){.item = item};
        }
    }
}

static void withdraw(struct process *process, const Sheaf__Withdrawal *withdrawal)
{
    pending_work_withdraw(process->pending_work, withdrawal->items, withdrawal->n_items);
    for (size_t i = 0; i < withdrawal->n_items; i++) {
        size_t position = find_item(process, withdrawal->items[i]);
        if (position < process->item_count) {
            remove_item(process, position);
        }
    }
}

static void receive_for_job(struct worker *worker, const Sheaf__Envelope *envelope)
{
    struct process *process = &worker->process;

    switch (envelope->body_case) {
    case SHEAF__ENVELOPE__BODY_GRANT:
        for (size_t i = 0; i < envelope->grant->n_leases; i++) {
            take_lease(process, envelope->grant->leases[i]);
        }
        break;
    case SHEAF__ENVELOPE__BODY_WITHDRAWAL:
        withdraw(process, envelope->withdrawal);
        break;
    case SHEAF__ENVELOPE__BODY_ACKNOWLEDGEMENT:
        pending_work_acknowledge(process->pending_work, envelope->acknowledgement->batches,
                                 envelope->acknowledgement->n_batches);
        break;
    case SHEAF__ENVELOPE__BODY_UNLOAD:
        leave_job(process);
        if (envelope->unload->discard && process->unwanted_ms == 0) {
            process->unwanted_ms = worker->world->now_ms;
        }
        break;
    default:
        break;
    }
}

static void take_job(struct worker *worker, const Sheaf__Envelope *load)
{
    struct process *process = &worker->process;
    if (process->job || process->is_draining) {
        leave_job(process);
        return;
    }

    process->job = world_find_job(worker->world, load->job_id);
    process->phase = SHEAF__HEARTBEAT__PHASE__PHASE_LOADING;
    process->heartbeat_due_ms = 0;
    pending_work_reset(process->pending_work, load->job_id, load->job_revision, LEASE_MS * 2 / 3);
}

void worker_receive(struct worker *worker, const struct buffer *message)
{
    struct process *process = &worker->process;
    struct error error;
    Sheaf__Envelope *envelope = wire_unpack(message->data, message->size, &error);
    test_require(envelope, &error);

    if (process->job && wire_is_about(envelope, process->job->id)) {
        receive_for_job(worker, envelope);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_LOAD) {
        take_job(worker, envelope);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_CREDIT) {
        pending_work_add_credit(process->pending_work, envelope->credit->allowed_bytes);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_ABORT) {
        world_require(worker->world, process->is_hung, "only a hung engine is found stuck");
        crash(worker, "a hang");
    }
    wire_free(envelope);
}

/* The engine */

static void pack_outcome(const struct worker *worker, uint64_t number, struct buffer *out)
{
    const struct item *item = &worker->process.job->items[number];
    uint8_t *text = memory_allocate(item->result_bytes, 1);

    Sheaf__Error cause = SHEAF__ERROR__INIT;
    Sheaf__Result result = SHEAF__RESULT__INIT;
    result.has_text = true;
    result.text = (ProtobufCBinaryData){item->result_bytes, text};
    result.error = item->nature == ITEM_GIVES_ERROR ? &cause : NULL;

    Sheaf__Outcome outcome = SHEAF__OUTCOME__INIT;
    outcome.has_item = true;
    outcome.item = number;
    outcome.has_needed_bytes = item->needed_bytes > worker->memory_bytes;
    outcome.needed_bytes = item->needed_bytes;
    outcome.results = &(Sheaf__Result *){&result};
    outcome.n_results = outcome.has_needed_bytes ? 0 : 1;

    framing_append(out, &outcome.base);
    free(text);
}

/* Hands the item back, unless it `was_run`. */
static void finish_item(struct worker *worker, size_t position, bool was_run)
{
    struct finished_item finished = {.item = worker->process.items[position].item};
    remove_item(&worker->process, position);

    if (was_run) {
        pack_outcome(worker, finished.item, &finished.outcome);
    }
    pending_work_add_finished(worker->process.pending_work,
                              &(struct finished_list){.items = &finished, .count = 1});
}

static bool must_die(struct worker *worker)
{
    struct process *process = &worker->process;
    process->steps_worked += process->item_count > 0 || process->steps_worked > 0;

    switch (worker->nature) {
    case HOST_DIES_LOADING:
        return process->job != NULL;
    case HOST_DIES_AT_ONCE:
        return process->steps_worked > 0;
    case HOST_DIES_SOON:
        return process->steps_worked > BAD_HOST_STEPS;
    default:
        return false;
    }
}

static void compute(struct worker *worker)
{
    struct process *process = &worker->process;
    process->progress++;

    for (size_t i = process->item_count; i-- > 0;) {
        struct running_item *running = &process->items[i];
        const struct item *item = &process->job->items[running->item];
        process->busy_ms = worker->world->now_ms;

        if (process->is_leaving && running->steps_done == 0) {
            finish_item(worker, i, false);
        } else if (i >= worker->capacity || ++running->steps_done < item->steps) {
            continue;
        } else if (item->nature == ITEM_HANGS) {
            process->is_hung = true;
        } else if (item->nature == ITEM_CRASHES) {
            crash(worker, "a poisonous item");
            return;
        } else {
            finish_item(worker, i, true);
        }
    }
}

/* Sending */

static void report_crash(struct worker *worker)
{
    Sheaf__Crash report = SHEAF__CRASH__INIT;
    report.has_peer = true;
    report.peer = worker->process.crashed_peer;
    report.text = (char *)"a crash is reported";

    Sheaf__Envelope envelope = wire_envelope(NULL, SHEAF__ENVELOPE__BODY_CRASH);
    envelope.crash = &report;
    wire_send(&worker->transport, PEER_COORDINATOR, &envelope);
    worker->process.crash_reports_left--;
}

static void send_heartbeat(struct worker *worker)
{
    const struct process *process = &worker->process;
    char name[24];
    snprintf(name, sizeof name, "%" PRIu64, process->id);

    Sheaf__Heartbeat heartbeat = SHEAF__HEARTBEAT__INIT;
    heartbeat.name = name;
    heartbeat.has_slot = heartbeat.has_phase = heartbeat.has_capacity = true;
    heartbeat.has_memory_bytes = heartbeat.has_progress = true;
    heartbeat.slot = worker->slot + 1;
    heartbeat.phase = process->phase;
    heartbeat.capacity = worker->capacity;
    heartbeat.memory_bytes = worker->memory_bytes;
    heartbeat.progress = process->progress;
    heartbeat.has_leaving = heartbeat.leaving = process->is_leaving;
    heartbeat.has_draining = heartbeat.draining = process->is_draining;
    pending_work_send_heartbeat(process->pending_work, &worker->transport, heartbeat);
}

static void report(struct worker *worker)
{
    struct process *process = &worker->process;
    uint64_t now_ms = worker->world->now_ms;
    pending_work_send(process->pending_work, &worker->transport, now_ms);
    if (now_ms < process->heartbeat_due_ms) {
        return;
    }

    if (process->crash_reports_left > 0) {
        report_crash(worker);
    }
    send_heartbeat(worker);
    process->heartbeat_due_ms = now_ms + HEARTBEAT_MS;

    if (process->phase == SHEAF__HEARTBEAT__PHASE__PHASE_LOADING) {
        process->phase = SHEAF__HEARTBEAT__PHASE__PHASE_READY;
        process->heartbeat_due_ms = 0;
    }
}

/* Steps */

static void suffer_faults(struct worker *worker)
{
    struct world *world = worker->world;
    struct faults *faults = &world->faults;
    uint64_t until_ms = world->now_ms + world_draw(world, 3 * (size_t)LEASE_MS);

    if (world_chance(world, faults->host_loss)) {
        worker_start(worker);
    } else if (worker->is_spared) {
        return;
    } else if (faults->innocent_crashes > 0 && world_chance(world, 10)) {
        faults->innocent_crashes--;
        crash(worker, "bad luck");
    } else if (world_chance(world, faults->partition)) {
        worker->cut_off_until_ms = until_ms;
    } else if (world_chance(world, faults->freeze)) {
        worker->frozen_until_ms = until_ms;
    } else if (world_chance(world, faults->drain)) {
        worker->process.is_draining = true;
        leave_job(&worker->process);
    }
}

void worker_step(struct worker *worker)
{
    struct process *process = &worker->process;
    suffer_faults(worker);
    if (worker->world->now_ms < worker->frozen_until_ms) {
        return;
    }

    if (must_die(worker)) {
        crash(worker, "its host");
    }
    if (!process->is_hung) {
        compute(worker);
    }
    if (process->is_leaving) {
        go_on_leaving(worker);
    }
    if (process->is_draining && !process->job) {
        wire_signal(&worker->transport, PEER_COORDINATOR, NULL, SHEAF__ENVELOPE__BODY_GOODBYE);
        worker_start(worker);
    }
    report(worker);
}
