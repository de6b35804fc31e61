#include "daemon/dispatch/worker_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "transport/wire.h"

enum {
    ENDED_MEMORY_MS = 60 * 1000
};

struct worker *worker_table_find(const struct worker_table *table, peer_id peer)
{
    uint64_t position = number_map_get(&table->positions, peer);
    return position > 0 ? table->items[position - 1] : NULL;
}

struct worker *worker_table_add(struct worker_table *table, peer_id peer)
{
    struct worker *worker = memory_allocate(1, sizeof *worker);
    worker->peer = worker->account.worker = peer;

    table->items =
        memory_grow(table->items, &table->capacity, table->count + 1, sizeof(struct worker *));
    table->items[table->count++] = worker;
    number_map_set(&table->positions, peer, table->count);
    return worker;
}

static void free_worker(struct worker *worker)
{
    range_set_free(&worker->batches);
    free(worker->refusals);
    free(worker->idle_reason);
    free(worker);
}

void worker_table_remove(struct worker_table *table, struct worker *worker)
{
    uint64_t position = number_map_get(&table->positions, worker->peer);
    struct worker *last = table->items[--table->count];

    table->items[position - 1] = last;
    number_map_set(&table->positions, last->peer, position);
    number_map_set(&table->positions, worker->peer, 0);
    free_worker(worker);
}

void worker_table_note_end(struct worker_table *table, peer_id peer, uint64_t now_ms)
{
    if (now_ms - table->ended_since_ms >= ENDED_MEMORY_MS) {
        number_map_free(&table->ended_earlier);
        table->ended_earlier = table->ended;
        table->ended = (struct number_map){0};
        table->ended_since_ms = now_ms;
    }
    number_map_set(&table->ended, peer, true);
}

bool worker_table_has_ended(const struct worker_table *table, peer_id peer)
{
    return number_map_get(&table->ended, peer) || number_map_get(&table->ended_earlier, peer);
}

void worker_table_free(struct worker_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        free_worker(table->items[i]);
    }
    free(table->items);
    number_map_free(&table->ended);
    number_map_free(&table->ended_earlier);
    number_map_free(&table->positions);
    number_map_free(&table->drained_slots);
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

bool worker_drains(const struct worker *worker)
{
    return worker->must_drain || worker->is_draining;
}

const struct refusal *worker_find_refusal(const struct worker *worker, const struct active_job *job)
{
    for (size_t i = 0; i < worker->refusal_count; i++) {
        if (worker->refusals[i].job == job) {
            return &worker->refusals[i];
        }
    }
    return NULL;
}

void worker_forget_refusal(struct worker *worker, const struct active_job *job)
{
    const struct refusal *refusal = worker_find_refusal(worker, job);
    if (refusal) {
        size_t position = (size_t)(refusal - worker->refusals);
        worker->refusals[position] = worker->refusals[--worker->refusal_count];
    }
}

static void note_refusal(struct worker *worker, const Sheaf__Error *sent, uint64_t now_ms)
{
    const struct refusal *earlier = worker_find_refusal(worker, worker->job);
    struct refusal refusal = {
        .job = worker->job,
        .loads = (earlier ? earlier->loads : 0) + (worker->phase != WORKER_REFUSED),
        .heard_ms = now_ms,
        .is_logged = earlier && earlier->is_logged,
    };
    wire_read_error(sent, &refusal.reason);
    char *message = refusal.reason.message;
    message[utf8_valid_prefix(message, strlen(message))] = '\0';

    worker_forget_refusal(worker, worker->job);
    worker->refusals = memory_grow(worker->refusals, &worker->refusal_capacity,
                                   worker->refusal_count + 1, sizeof refusal);
    worker->refusals[worker->refusal_count++] = refusal;
}

void worker_read_heartbeat(struct worker *worker, const Sheaf__Heartbeat *heartbeat,
                           uint64_t now_ms)
{
    copy_label(worker->name, heartbeat->name);
    copy_label(worker->host, heartbeat->host);
    copy_label(worker->version, heartbeat->version);

    struct error ignored;
    worker->tags = (struct worker_tags){0};
    worker_tags_add(&worker->tags, heartbeat->tags ? heartbeat->tags : "", &ignored);

    if (heartbeat->backend) {
        copy_label(worker->backend, heartbeat->backend);
    }
    worker->slot =
        heartbeat->has_slot ? heartbeat->slot : hash_bytes(worker->host, strlen(worker->host)).low;
    worker->heard_ms = now_ms;
    worker->capacity = heartbeat->capacity;
    worker->memory_bytes = heartbeat->memory_bytes;
    worker->is_leaving = heartbeat->leaving;
    worker->is_draining = heartbeat->draining;
    worker->is_told_to_leave = false;

    enum worker_phase phase = read_phase(heartbeat);
    if (phase == WORKER_REFUSED && worker->job) {
        note_refusal(worker, heartbeat->refusal, now_ms);
    }
    if (phase == WORKER_READY) {
        worker_forget_refusal(worker, worker->job);
    }

    if (phase == WORKER_READY && worker->phase == WORKER_LOADING) {
        worker->slowest_load_ms = size_max(worker->slowest_load_ms, now_ms - worker->phase_ms);
    }
    if (phase != worker->phase) {
        worker->phase = phase;
        worker->phase_ms = now_ms;
    }
}
