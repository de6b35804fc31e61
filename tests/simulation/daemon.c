/* The daemon: a real coordinator and budget around a model store, and the rules for their effects.
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "tests/simulation/world.h"

static void tell(struct world *world, struct event event)
{
    coordinator_handle(world->daemon.coordinator, &event, world->now_ms);
}

void daemon_free(struct daemon *daemon)
{
    for (size_t i = 0; i < daemon->batch_count; i++) {
        range_set_free(&daemon->batches[i].items);
    }
    free(daemon->batches);
    number_map_free(&daemon->heard_ms);
    coordinator_destroy(daemon->coordinator);
    budget_destroy(daemon->budget);
    *daemon = (struct daemon){0};
}

void daemon_start(struct world *world)
{
    struct range_set finished = {0};
    struct range good_item = {0};
    for (uint64_t i = 0; i < world->item_count; i++) {
        if (world->items[i].record == RECORD_DURABLE) {
            range_set_add(&finished, (struct range){i, i + 1});
            good_item = world->items[i].has_failed ? good_item : (struct range){i, i + 1};
        } else {
            world->items[i].record = RECORD_NONE;
        }
    }

    struct coordinator_options options = {.good_item = good_item,
                                          .first_lease = test_random(&world->seed),
                                          .lease_ms = LEASE_MS,
                                          .stall_ms = STALL_MS};
    daemon_free(&world->daemon);
    world->daemon.coordinator = coordinator_create(world->item_count, &finished, &options);
    world->daemon.budget = budget_create(world->budget_bytes);
    range_set_free(&finished);
}

/* The store */

static void store(struct world *world, uint64_t number, bool has_failed, size_t bytes)
{
    struct item *item = &world->items[number];
    struct daemon *daemon = &world->daemon;
    if (item->record != RECORD_NONE) {
        return;
    }

    item->record = RECORD_PENDING;
    item->has_failed = has_failed;
    daemon->pending_bytes += bytes;
    world->most_held_bytes =
        size_max(world->most_held_bytes, daemon->pending_bytes + daemon->committing_bytes);
}

static void change_records(struct world *world, enum item_record from, enum item_record to)
{
    for (size_t i = 0; i < world->item_count; i++) {
        if (world->items[i].record == from) {
            world->items[i].record = to;
            world->items[i].commits += to == RECORD_DURABLE;
        }
    }
}

static void begin_commit(struct world *world)
{
    struct daemon *daemon = &world->daemon;
    world_require(world, daemon->commit_end_ms == 0, "one commit is under way at a time");

    change_records(world, RECORD_PENDING, RECORD_COMMITTING);
    daemon->committing_bytes += daemon->pending_bytes;
    daemon->pending_bytes = 0;
    daemon->commit_end_ms = world->now_ms + world_draw(world, 3 * (size_t)STEP_MS);
}

static void end_commit(struct world *world)
{
    /* The store thread tries again by itself, so the coordinator sees only a delay. */
    if (world_chance(world, world->faults.commit_failure)) {
        world->daemon.commit_end_ms = world->now_ms + COORDINATOR_COMMIT_MS;
        return;
    }

    world->daemon.commit_end_ms = 0;
    change_records(world, RECORD_COMMITTING, RECORD_DURABLE);
    world->daemon.committing_bytes = 0;
    tell(world, (struct event){.kind = EVENT_COMMITTED});
}

/* Effects */

static void check_acknowledgement(const struct world *world, const struct effect *effect)
{
    const struct received_batch *batch = world->daemon.batches + world->daemon.batch_count;
    do {
        world_require(world, batch > world->daemon.batches, "only what arrived is acknowledged");
        batch--;
    } while (batch->worker != effect->worker || batch->number != effect->batch);

    for (size_t i = 0; i < batch->items.count; i++) {
        struct range items = batch->items.ranges[i];
        for (uint64_t item = items.begin; item < items.end; item++) {
            world_require(world, world->items[item].record == RECORD_DURABLE,
                          "nothing is acknowledged before it is durable");
        }
    }
}

static void check_grant(struct world *world, const struct effect *effect)
{
    for (uint64_t number = effect->items.begin; number < effect->items.end; number++) {
        const struct item *item = &world->items[number];
        bool is_control = effect->alone && !item->has_failed;
        world_require(world, item->record == RECORD_NONE || is_control,
                      "no stored item is granted, except as a control");
        world->items_begun++;
    }
}

static void store_failure(struct world *world, const struct effect *effect)
{
    const struct item *item = &world->items[effect->items.begin];
    uint64_t heard_ms = world->daemon.large_worker_ms;
    bool has_large_worker = heard_ms > 0 && world->now_ms - heard_ms < LEASE_MS;

    if (effect->kind == EFFECT_FAIL_CRASHING) {
        world_require(world, item->nature != ITEM_PLAIN, "only poison fails as crashing");
    } else {
        uint64_t most_bytes = has_large_worker ? LARGE_MEMORY_BYTES : SMALL_MEMORY_BYTES;
        world_require(world, item->needed_bytes > most_bytes, "only what fits nowhere is too big");
    }
    store(world, effect->items.begin, true, 0);
}

static void send_to(struct world *world, peer_id worker, struct message message)
{
    message.worker = worker;
    message.slot = worker % world->worker_count;
    world_post(world, message);
}

static void perform(struct world *world, const struct effect *effect)
{
    world->effect_counts[effect->kind]++;

    switch (effect->kind) {
    case EFFECT_COMMIT:
        begin_commit(world);
        return;
    case EFFECT_FAIL_TOO_BIG:
    case EFFECT_FAIL_CRASHING:
        store_failure(world, effect);
        return;
    case EFFECT_GIVE_UP:
        return;
    case EFFECT_WORKER_LOST:
        budget_forget(world->daemon.budget, effect->worker);
        return;
    case EFFECT_ACKNOWLEDGE:
        check_acknowledgement(world, effect);
        break;
    case EFFECT_GRANT:
        check_grant(world, effect);
        break;
    default:
        break;
    }
    send_to(world, effect->worker, (struct message){.kind = MESSAGE_EFFECT, .effect = *effect});
}

/* Messages */

static void receive_heartbeat(struct world *world, peer_id worker, const Sheaf__Heartbeat *sent)
{
    struct heartbeat heartbeat = {
        .slot = sent->slot,
        .phase = WORKER_IDLE + (sent->phase - SHEAF__HEARTBEAT__PHASE__PHASE_IDLE),
        .capacity = sent->capacity,
        .memory_bytes = sent->memory_bytes,
        .progress = sent->progress,
        .leases = sent->leases,
        .lease_count = sent->n_leases,
        .is_leaving = sent->leaving,
        .returned = sent->returned,
        .returned_count = sent->n_returned,
    };
    tell(world, (struct event){.kind = EVENT_HEARTBEAT, .worker = worker, .heartbeat = heartbeat});

    const struct worker *sender = &world->workers[worker % world->worker_count];
    if (sent->memory_bytes == LARGE_MEMORY_BYTES && sender->id == worker && !sender->is_leaving) {
        world->daemon.large_worker_ms = world->now_ms;
    }
}

static void receive_batch(struct world *world, peer_id worker, const Sheaf__Batch *sent)
{
    struct received_batch batch = {.worker = worker, .number = sent->number};

    for (size_t i = 0; i < sent->n_outcomes; i++) {
        struct outcome outcome;
        memcpy(&outcome, sent->outcomes[i].data, sizeof outcome);
        struct event event = {.kind = EVENT_ITEM_TOO_BIG,
                              .worker = worker,
                              .item = outcome.item,
                              .needed_bytes = outcome.needed_bytes};

        if (outcome.needed_bytes == 0) {
            event.kind = EVENT_ITEM_STORED;
            store(world, outcome.item, false, sent->outcomes[i].len);
            range_set_add(&batch.items, (struct range){outcome.item, outcome.item + 1});
        }
        tell(world, event);
    }

    struct daemon *daemon = &world->daemon;
    daemon->batches = memory_grow(daemon->batches, &daemon->batch_capacity, daemon->batch_count + 1,
                                  sizeof batch);
    daemon->batches[daemon->batch_count++] = batch;
    tell(world,
         (struct event){.kind = EVENT_BATCH_RECEIVED, .worker = worker, .batch = batch.number});
}

void daemon_receive(struct world *world, const struct message *message)
{
    if (message->kind != MESSAGE_PACKED) {
        bool crashed = message->kind == MESSAGE_CRASH;
        tell(world, (struct event){.kind = crashed ? EVENT_WORKER_CRASHED : EVENT_WORKER_LEFT,
                                   .worker = message->worker});
        budget_forget(world->daemon.budget, message->worker);
        return;
    }

    struct error error;
    Sheaf__Envelope *envelope = wire_unpack(message->packed.data, message->packed.size, &error);
    assert(envelope != NULL);

    const Sheaf__Flow *flow = envelope->flow;
    budget_report(world->daemon.budget, message->worker, flow->sent_bytes, flow->wanted_bytes);
    if (flow->wanted_bytes > 0) {
        world->largest_demand_bytes =
            size_max(world->largest_demand_bytes, flow->wanted_bytes - flow->sent_bytes);
    }
    number_map_set(&world->daemon.heard_ms, message->worker, world->now_ms);

    if (envelope->body_case == SHEAF__ENVELOPE__BODY_HEARTBEAT) {
        receive_heartbeat(world, message->worker, envelope->heartbeat);
    } else if (envelope->body_case == SHEAF__ENVELOPE__BODY_BATCH) {
        receive_batch(world, message->worker, envelope->batch);
    }
    wire_free(envelope);
}

/* Takes back the credit of workers that have fallen silent. */
static void forget_the_silent(struct world *world)
{
    struct number_map *heard_ms = &world->daemon.heard_ms;

    for (peer_id id = 1; id < (world->workers_started + 1) * world->worker_count; id++) {
        uint64_t last_ms = number_map_get(heard_ms, id);
        if (last_ms > 0 && world->now_ms - last_ms >= LEASE_MS) {
            budget_forget(world->daemon.budget, id);
            number_map_set(heard_ms, id, 0);
        }
    }
}

static void suffer_faults(struct world *world)
{
    uint64_t until_ms = world->now_ms + world_draw(world, 3 * (size_t)LEASE_MS);

    if (world_chance(world, world->faults.daemon_crash)) {
        daemon_start(world);
    } else if (world_chance(world, world->faults.daemon_freeze)) {
        world->daemon.frozen_until_ms = until_ms;
    } else if (world_chance(world, world->faults.disk_stall)) {
        world->disk_stalled_until_ms = until_ms;
    }
}

void daemon_step(struct world *world)
{
    struct daemon *daemon = &world->daemon;
    suffer_faults(world);
    if (world->now_ms < daemon->frozen_until_ms) {
        return;
    }

    if (daemon->commit_end_ms > 0 &&
        world->now_ms >= size_max(daemon->commit_end_ms, world->disk_stalled_until_ms)) {
        end_commit(world);
    }
    if (world->now_ms % LEASE_MS == 0) {
        forget_the_silent(world);
    }

    uint64_t held_bytes = daemon->pending_bytes + daemon->committing_bytes;
    for (struct credit credit; budget_next_credit(daemon->budget, held_bytes, &credit);) {
        send_to(world, credit.worker,
                (struct message){.kind = MESSAGE_CREDIT, .allowed_bytes = credit.allowed_bytes});
    }
    if (budget_is_short(daemon->budget, held_bytes)) {
        tell(world, (struct event){.kind = EVENT_COMMIT_WANTED});
    }

    tell(world, (struct event){.kind = EVENT_TICK});
    for (struct effect effect; coordinator_next_effect(daemon->coordinator, &effect);) {
        perform(world, &effect);
    }
}
