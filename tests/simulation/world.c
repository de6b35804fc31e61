/* The clock, the network and the log. */
#include "tests/simulation/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"

static const struct world *logged_world;

/* The linker puts this in the place of log_write. */
void log_in_world(enum log_level level, const char *format, ...) __asm__("__wrap_log_write")
    __attribute__((format(printf, 2, 3)));

void log_in_world(enum log_level level, const char *format, ...)
{
    (void)level;
    if (!logged_world) {
        return;
    }

    va_list arguments;
    va_start(arguments, format);
    printf("%7" PRIu64 " ms: ", logged_world->now_ms);
    vprintf(format, arguments);
    putchar('\n');
    fflush(stdout);
    va_end(arguments);
}

void world_show_log(const struct world *world)
{
    logged_world = world;
}

static void log_workers(const struct dispatcher *dispatcher)
{
    for (size_t i = 0; i < dispatcher_worker_count(dispatcher); i++) {
        struct worker_report worker = dispatcher_worker_at(dispatcher, i);
        log_write(LOG_LEVEL_INFO, "worker %s is %s, with %" PRIu64 " items of job \"%s\" %s",
                  worker.name, worker_activity_name(worker.activity), worker.items_held,
                  worker.job_id, worker.idle_reason);
    }
}

void world_require(const struct world *world, bool holds, const char *rule)
{
    if (!holds) {
        log_workers(world->daemon.dispatcher);
        logged_world = NULL;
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

struct job *world_find_job(struct world *world, const char *id)
{
    return &world->jobs[id[0] - 'a'];
}

struct worker *world_find_slot(const struct world *world, peer_id worker)
{
    return &world->workers[worker % world->worker_count];
}

static void enqueue(struct message_list *list, struct message message, const void *bytes,
                    size_t size)
{
    buffer_append(&message.packed, bytes, size);
    list->messages = memory_grow(list->messages, &list->capacity, list->count + 1, sizeof message);
    list->messages[list->count++] = message;
}

void world_post(struct world *world, struct message_list *list, peer_id worker, const void *bytes,
                size_t size)
{
    if (world->now_ms < world_find_slot(world, worker)->cut_off_until_ms ||
        world_chance(world, world->faults.loss)) {
        return;
    }

    struct message message = {.worker = worker};
    if (world_chance(world, world->faults.duplication)) {
        message.arrival_ms = world->now_ms + world_draw(world, LEASE_MS);
        enqueue(list, message, bytes, size);
    }

    /* Later messages overtake one that is delayed. */
    bool is_delayed = world_chance(world, world->faults.delay);
    message.arrival_ms = world->now_ms + (is_delayed ? world_draw(world, 2 * (size_t)LEASE_MS) : 0);
    enqueue(list, message, bytes, size);
}

bool world_deliver(struct world *world, struct message_list *list, peer_id *worker,
                   struct buffer *out)
{
    while (list->next < list->count) {
        struct message message = list->messages[list->next++];
        bool is_frozen = list == &world->to_workers &&
                         world->now_ms < world_find_slot(world, message.worker)->frozen_until_ms;

        if (world->now_ms >= message.arrival_ms && !is_frozen) {
            buffer_free(out);
            *out = message.packed;
            *worker = message.worker;
            return true;
        }
        list->messages[list->kept++] = message;
    }

    list->count = list->kept;
    list->next = list->kept = 0;
    return false;
}

static void free_messages(struct message_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (i < list->kept || i >= list->next) {
            buffer_free(&list->messages[i].packed);
        }
    }
    free(list->messages);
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
    daemon_step(world);

    struct buffer message = {0};
    for (peer_id to; world_deliver(world, &world->to_workers, &to, &message);) {
        struct worker *worker = world_find_slot(world, to);
        if (worker->process.id == to) {
            worker_receive(worker, &message);
        }
    }
    buffer_free(&message);
}

void world_free(struct world *world)
{
    dispatcher_destroy(world->daemon.dispatcher);
    free_messages(&world->to_daemon);
    free_messages(&world->to_workers);

    for (size_t slot = 0; slot < world->worker_count; slot++) {
        worker_free(&world->workers[slot]);
    }
    for (size_t i = 0; i < world->job_count; i++) {
        free(world->jobs[i].items);
    }
    free(world->workers);
    logged_world = NULL;
}
