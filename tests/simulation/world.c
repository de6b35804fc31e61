/* The clock and the network. */
#include "tests/simulation/world.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"

void world_require(const struct world *world, bool holds, const char *rule)
{
    if (!holds) {
        fail_msg("schedule %" PRIu64 " at %" PRIu64 " ms breaks the rule: %s", world->schedule,
                 world->now_ms, rule);
    }
}

uint64_t world_draw(struct world *world, uint64_t bound)
{
    return test_random(&world->seed) % bound;
}

bool world_chance(struct world *world, unsigned in_thousand)
{
    return in_thousand > 0 && world_draw(world, 1000) < in_thousand;
}

static void enqueue(struct world *world, struct message message)
{
    world->messages = memory_grow(world->messages, &world->message_capacity,
                                  world->message_count + 1, sizeof message);
    world->messages[world->message_count++] = message;
}

void world_post(struct world *world, struct message message)
{
    if (world->now_ms < world->workers[message.slot].cut_off_until_ms ||
        world_chance(world, world->faults.loss)) {
        buffer_free(&message.packed);
        return;
    }

    if (world_chance(world, world->faults.duplication)) {
        struct message copy = message;
        copy.packed = (struct buffer){0};
        buffer_append(&copy.packed, buffer_string(&message.packed), message.packed.size);
        copy.arrival_ms = world->now_ms + world_draw(world, LEASE_MS);
        enqueue(world, copy);
    }

    /* Later messages overtake one that is delayed. */
    bool is_delayed = world_chance(world, world->faults.delay);
    message.arrival_ms = world->now_ms + (is_delayed ? world_draw(world, 2 * (size_t)LEASE_MS) : 0);
    enqueue(world, message);
}

/* False while it is under way, or waits for a frozen process. */
static bool deliver(struct world *world, const struct message *message)
{
    struct worker *worker = &world->workers[message->slot];
    bool is_for_worker = message->kind >= MESSAGE_EFFECT;
    uint64_t thaw_ms = is_for_worker ? worker->frozen_until_ms : world->daemon.frozen_until_ms;
    if (world->now_ms < message->arrival_ms || world->now_ms < thaw_ms) {
        return false;
    }

    if (!is_for_worker) {
        daemon_receive(world, message);
    } else if (worker->id == message->worker) {
        worker_receive(worker, message);
    }
    return true;
}

static void deliver_all(struct world *world)
{
    size_t kept = 0;
    for (size_t i = 0; i < world->message_count; i++) {
        struct message message = world->messages[i];
        if (deliver(world, &message)) {
            buffer_free(&message.packed);
        } else {
            world->messages[kept++] = message;
        }
    }
    world->message_count = kept;
}

void world_start(struct world *world)
{
    for (size_t slot = 0; slot < world->worker_count; slot++) {
        world->workers[slot].world = world;
        world->workers[slot].slot = slot;
        worker_start(&world->workers[slot]);
    }
    daemon_start(world);
}

void world_step(struct world *world)
{
    world->now_ms += STEP_MS;
    for (size_t slot = 0; slot < world->worker_count; slot++) {
        worker_step(&world->workers[slot]);
    }

    deliver_all(world);
    daemon_step(world);
    deliver_all(world);
}

void world_free(struct world *world)
{
    for (size_t i = 0; i < world->message_count; i++) {
        buffer_free(&world->messages[i].packed);
    }
    for (size_t slot = 0; slot < world->worker_count; slot++) {
        pending_work_destroy(world->workers[slot].pending_work);
        free(world->workers[slot].tasks);
    }

    daemon_free(&world->daemon);
    free(world->messages);
    free(world->workers);
    free(world->items);
}
