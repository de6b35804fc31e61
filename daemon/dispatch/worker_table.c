#include "daemon/dispatch/worker_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "transport/wire.h"

enum {
    DEPARTURE_MEMORY_MS = 60 * 1000
};

struct worker *registry_find(const struct registry *registry, peer_id peer)
{
    uint64_t position = number_map_get(&registry->positions, peer);
    return position > 0 ? registry->workers[position - 1] : NULL;
}

struct worker *registry_add(struct registry *registry, peer_id peer)
{
    struct worker *worker = memory_allocate(1, sizeof *worker);
    worker->peer = peer;

    registry->workers = memory_grow(registry->workers, &registry->capacity, registry->count + 1,
                                    sizeof(struct worker *));
    registry->workers[registry->count++] = worker;
    number_map_set(&registry->positions, peer, registry->count);
    return worker;
}

static void free_worker(struct worker *worker)
{
    range_set_free(&worker->items);
    range_set_free(&worker->batches);
    free(worker->refusals);
    free(worker->idle_reason);
    free(worker);
}

void registry_remove(struct registry *registry, struct worker *worker)
{
    uint64_t position = number_map_get(&registry->positions, worker->peer);
    struct worker *last = registry->workers[--registry->count];

    registry->workers[position - 1] = last;
    number_map_set(&registry->positions, last->peer, position);
    number_map_set(&registry->positions, worker->peer, 0);
    free_worker(worker);
}

void registry_note_end(struct registry *registry, peer_id peer, uint64_t now_ms)
{
    size_t kept = 0;
    for (size_t i = 0; i < registry->departure_count; i++) {
        if (now_ms - registry->departures[i].ended_ms < DEPARTURE_MEMORY_MS) {
            registry->departures[kept++] = registry->departures[i];
        }
    }

    registry->departures = memory_grow(registry->departures, &registry->departure_capacity,
                                       kept + 1, sizeof *registry->departures);
    registry->departures[kept] = (struct departure){peer, now_ms};
    registry->departure_count = kept + 1;
}

bool registry_has_ended(const struct registry *registry, peer_id peer)
{
    for (size_t i = 0; i < registry->departure_count; i++) {
        if (registry->departures[i].peer == peer) {
            return true;
        }
    }
    return false;
}

void registry_free(struct registry *registry)
{
    for (size_t i = 0; i < registry->count; i++) {
        free_worker(registry->workers[i]);
    }
    free(registry->workers);
    free(registry->departures);
    number_map_free(&registry->positions);
}

/* Keeps as much of the text as fits and is UTF-8. */
static void copy_label(char label[WORKER_LABEL_BYTES], const char *text)
{
    text = text ? text : "";
    size_t size = utf8_valid_prefix(text, strnlen(text, WORKER_LABEL_BYTES - 1));
    memcpy(label, text, size);
    label[size] = '\0';
}

static enum worker_phase read_phase(const Sheaf__Heartbeat *heartbeat)
{
    switch (heartbeat->phase) {
    case SHEAF__HEARTBEAT__PHASE__PHASE_LOADING:
        return WORKER_LOADING;
    case SHEAF__HEARTBEAT__PHASE__PHASE_READY:
        return WORKER_READY;
    case SHEAF__HEARTBEAT__PHASE__PHASE_REFUSED:
        return WORKER_REFUSED;
    default:
        return WORKER_IDLE;
    }
}

const struct refusal *worker_find_refusal(const struct worker *worker,
                                          const struct session *session)
{
    for (size_t i = 0; i < worker->refusal_count; i++) {
        if (worker->refusals[i].session == session) {
            return &worker->refusals[i];
        }
    }
    return NULL;
}

void worker_forget_refusal(struct worker *worker, const struct session *session)
{
    const struct refusal *refusal = worker_find_refusal(worker, session);
    if (refusal) {
        size_t position = (size_t)(refusal - worker->refusals);
        worker->refusals[position] = worker->refusals[--worker->refusal_count];
    }
}

static void note_refusal(struct worker *worker, const Sheaf__Error *sent, uint64_t now_ms)
{
    const struct refusal *earlier = worker_find_refusal(worker, worker->session);
    struct refusal refusal = {
        .session = worker->session,
        .loads = (earlier ? earlier->loads : 0) + (worker->phase != WORKER_REFUSED),
        .heard_ms = now_ms,
        .is_logged = earlier && earlier->is_logged,
    };
    wire_read_error(sent, &refusal.reason);
    char *message = refusal.reason.message;
    message[utf8_valid_prefix(message, strlen(message))] = '\0';

    worker_forget_refusal(worker, worker->session);
    worker->refusals = memory_grow(worker->refusals, &worker->refusal_capacity,
                                   worker->refusal_count + 1, sizeof refusal);
    worker->refusals[worker->refusal_count++] = refusal;
}

void worker_hear(struct worker *worker, const Sheaf__Heartbeat *heartbeat, uint64_t now_ms)
{
    copy_label(worker->name, heartbeat->name);
    copy_label(worker->host, heartbeat->host);
    if (heartbeat->backend) {
        copy_label(worker->backend, heartbeat->backend);
    }
    worker->slot =
        heartbeat->has_slot ? heartbeat->slot : hash_bytes(worker->host, strlen(worker->host)).low;
    worker->heard_ms = now_ms;
    worker->memory_bytes = heartbeat->memory_bytes;
    worker->is_leaving = heartbeat->leaving;
    worker->is_draining = heartbeat->draining;
    worker->is_told_to_leave = false;

    enum worker_phase phase = read_phase(heartbeat);
    if (phase == WORKER_REFUSED && worker->session) {
        note_refusal(worker, heartbeat->refusal, now_ms);
    }
    if (phase == WORKER_READY) {
        worker_forget_refusal(worker, worker->session);
    }

    if (phase == WORKER_READY && worker->phase == WORKER_LOADING) {
        worker->slowest_load_ms = size_max(worker->slowest_load_ms, now_ms - worker->phase_ms);
    }
    if (phase != worker->phase) {
        worker->phase = phase;
        worker->phase_ms = now_ms;
    }
}
