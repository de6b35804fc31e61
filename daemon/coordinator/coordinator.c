/* Every unfinished item is in exactly one place: the backlog, or one lease of one member. */
#include "daemon/coordinator/coordinator.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "daemon/coordinator/backlog.h"
#include "daemon/coordinator/roster.h"

enum {
    /* A worker holds the batch that it runs and the next, so that it never waits for a grant. */
    BATCHES_HELD = 2,
    /* While it has a full batch, it is topped up by no less than this fraction of one. */
    TOP_UPS_PER_BATCH = 4,

    /* Crashes in a row, for each expected worker, at which the job is given up. */
    LOADING_CRASH_LIMIT = 3,
    FRUITLESS_CRASH_LIMIT = 20,
};

struct effect_list {
    struct effect *effects;
    size_t count;
    size_t capacity;
};

struct coordinator {
    struct backlog backlog;
    struct roster roster;
    uint64_t unfinished;
    size_t expected_workers;
    uint64_t last_lease;

    uint64_t now_ms;    /* its own time, which leaves out its stalls */
    uint64_t caller_ms; /* the caller's time at the last event */

    bool is_dirty; /* something awaits a commit */
    uint64_t commit_ms;
    struct effect_list acknowledgements; /* to follow the next commit */

    size_t loading_crashes;   /* since a worker last became ready */
    size_t fruitless_crashes; /* since a worker last finished an item */

    struct effect_list outbox;
    size_t outbox_taken;
};

static void append(struct effect_list *list, struct effect effect)
{
    list->effects = memory_grow(list->effects, &list->capacity, list->count + 1, sizeof effect);
    list->effects[list->count++] = effect;
}

static void emit(struct coordinator *self, struct effect effect)
{
    append(&self->outbox, effect);
}

/* Finishing and taking back items */

static bool release_from_anyone(struct coordinator *self, uint64_t item)
{
    for (size_t i = 0; i < self->roster.count; i++) {
        if (member_release(&self->roster.members[i], item)) {
            return true;
        }
    }
    return false;
}

/* A late result finds its item back in the backlog, or with another worker, or finished. */
static void finish_item(struct coordinator *self, peer_id worker, uint64_t item)
{
    struct member *member = roster_find(&self->roster, worker);
    bool was_waiting = backlog_forget(&self->backlog, item);

    if (was_waiting || (member && member_release(member, item)) ||
        release_from_anyone(self, item)) {
        self->unfinished--;
    }
    self->is_dirty = true;
}

static void fail_item(struct coordinator *self, enum effect_kind kind, uint64_t item)
{
    struct setback setback = backlog_setback(&self->backlog, item);
    emit(self, (struct effect){.kind = kind,
                               .items = {item, item + 1},
                               .needed_bytes = setback.needed_bytes,
                               .attempts = setback.attempts});
    finish_item(self, PEER_COORDINATOR, item);
}

static void revoke_lease(struct coordinator *self, struct member *member, size_t position,
                         bool crashed)
{
    struct range_set items = member_end_lease(member, position);

    for (size_t i = 0; i < items.count; i++) {
        for (uint64_t item = items.ranges[i].begin; item < items.ranges[i].end; item++) {
            if (!crashed) {
                backlog_return(&self->backlog, item);
            } else if (backlog_return_crashed(&self->backlog, item)) {
                fail_item(self, EFFECT_FAIL_CRASHING, item);
            }
        }
    }
    range_set_free(&items);
}

static void revoke_all(struct coordinator *self, struct member *member, bool crashed)
{
    while (member->lease_count > 0) {
        revoke_lease(self, member, 0, crashed);
    }
}

/* Handing out work */

static bool is_serving(const struct member *member)
{
    return !member->has_ended && member->phase != WORKER_REFUSED;
}

static void grant(struct coordinator *self, struct member *member, struct range_set *queue,
                  struct range items, bool alone)
{
    uint64_t lease = ++self->last_lease;
    range_set_remove(queue, items);
    member_add_lease(member, lease, items, alone, self->now_ms);
    emit(self, (struct effect){
                   .kind = EFFECT_GRANT, .worker = member->id, .lease = lease, .items = items});
}

/* Gives an empty-handed worker a suspect, or an oversized item that fits it. */
static void grant_lone_item(struct coordinator *self, struct member *member)
{
    struct backlog *backlog = &self->backlog;

    if (backlog->suspects.count > 0) {
        uint64_t item = backlog->suspects.ranges[0].begin;
        grant(self, member, &backlog->suspects, (struct range){item, item + 1}, true);
        return;
    }

    for (size_t i = 0; backlog->oversized.count > 0 && i < backlog->setback_count; i++) {
        uint64_t item = backlog->setbacks[i].item;
        if (backlog->setbacks[i].needed_bytes <= member->memory_bytes &&
            range_set_contains(&backlog->oversized, item)) {
            grant(self, member, &backlog->oversized, (struct range){item, item + 1}, true);
            return;
        }
    }
}

/* Brings the worker up to two batches, or to its share of what is left if that is less. So shards
 * shrink towards the end, and all workers end at about the same time. */
static void top_up(struct coordinator *self, struct member *member, uint64_t share)
{
    uint64_t target = size_min(BATCHES_HELD * member->capacity, share);
    if (member->held >= target) {
        return;
    }

    uint64_t room = target - member->held;
    if (member->held > member->capacity && room < member->capacity / TOP_UPS_PER_BATCH) {
        return;
    }

    struct range_set *queue = &self->backlog.ordinary;
    while (room > 0 && queue->count > 0) {
        struct range items = queue->ranges[0];
        items.end = items.begin + size_min(room, items.end - items.begin);
        room -= items.end - items.begin;
        grant(self, member, queue, items, false);
    }
}

static void hand_out_work(struct coordinator *self)
{
    size_t sharers = 0;
    for (size_t i = 0; i < self->roster.count; i++) {
        sharers += is_serving(&self->roster.members[i]);
    }
    if (sharers == 0) {
        return;
    }

    if (sharers < self->expected_workers) {
        sharers = self->expected_workers;
    }
    uint64_t share = size_divide_up(self->unfinished, sharers);

    for (size_t i = 0; i < self->roster.count; i++) {
        struct member *member = &self->roster.members[i];
        if (!is_serving(member) || member->phase != WORKER_READY) {
            continue;
        }

        if (member->held == 0) {
            grant_lone_item(self, member);
        }
        if (!member_runs_alone(member)) {
            top_up(self, member, share);
        }
    }
}

/* Time */

static void watch_workers(struct coordinator *self)
{
    for (size_t i = self->roster.count; i-- > 0;) {
        struct member *member = &self->roster.members[i];
        if (member->held == 0) {
            member->progress_ms = self->now_ms;
        }

        if (self->now_ms - member->heard_ms >= COORDINATOR_SILENCE_MS) {
            if (!member->has_ended) {
                emit(self, (struct effect){.kind = EFFECT_WORKER_LOST, .worker = member->id});
            }
            revoke_all(self, member, false);
            roster_remove(&self->roster, member);
        } else if (self->now_ms - member->progress_ms >= COORDINATOR_STALL_MS) {
            emit(self, (struct effect){.kind = EFFECT_WORKER_STALLED, .worker = member->id});
            member->progress_ms = self->now_ms;
        }
    }
}

static void fail_what_fits_nowhere(struct coordinator *self)
{
    struct backlog *backlog = &self->backlog;
    if (backlog->oversized.count == 0) {
        return;
    }

    uint64_t most_bytes = 0;
    for (size_t i = 0; i < self->roster.count; i++) {
        const struct member *member = &self->roster.members[i];
        if (is_serving(member) && member->memory_bytes > most_bytes) {
            most_bytes = member->memory_bytes;
        }
    }

    /* With no worker at all, nothing can be told yet. */
    for (size_t i = backlog->setback_count; most_bytes > 0 && i-- > 0;) {
        struct setback setback = backlog->setbacks[i];
        if (setback.needed_bytes > most_bytes &&
            range_set_contains(&backlog->oversized, setback.item)) {
            fail_item(self, EFFECT_FAIL_TOO_BIG, setback.item);
        }
    }
}

static void on_tick(struct coordinator *self)
{
    watch_workers(self);
    fail_what_fits_nowhere(self);

    /* Grants come first, so that no worker waits for the disk. */
    hand_out_work(self);

    bool is_due = self->now_ms - self->commit_ms >= COORDINATOR_COMMIT_MS;
    if (self->is_dirty && (is_due || self->unfinished == 0)) {
        self->commit_ms = self->now_ms;
        emit(self, (struct effect){.kind = EFFECT_COMMIT});
    }
}

/* Workers' news */

static bool lists_lease(const struct heartbeat *heartbeat, uint64_t lease)
{
    for (size_t i = 0; i < heartbeat->lease_count; i++) {
        if (heartbeat->leases[i] == lease) {
            return true;
        }
    }
    return false;
}

static void on_heartbeat(struct coordinator *self, peer_id worker,
                         const struct heartbeat *heartbeat)
{
    struct member *member = roster_enlist(&self->roster, worker);
    if (member->has_ended) {
        return;
    }

    if (heartbeat->phase == WORKER_IDLE) {
        emit(self, (struct effect){.kind = EFFECT_LOAD, .worker = worker});
    }
    if (heartbeat->phase == WORKER_READY && member->phase != WORKER_READY) {
        self->loading_crashes = 0;
    }
    if (heartbeat->progress != member->progress) {
        member->progress_ms = self->now_ms;
    }

    member->phase = heartbeat->phase;
    member->capacity = heartbeat->capacity;
    member->memory_bytes = heartbeat->memory_bytes;
    member->progress = heartbeat->progress;
    member->heard_ms = self->now_ms;

    for (size_t i = member->lease_count; i-- > 0;) {
        const struct lease *lease = &member->leases[i];
        bool should_have_arrived =
            self->now_ms - lease->granted_ms >= COORDINATOR_SILENCE_MS * 2 / 3;
        if (should_have_arrived && !lists_lease(heartbeat, lease->id)) {
            revoke_lease(self, member, i, false);
        }
    }
}

static void on_item_too_big(struct coordinator *self, const struct event *event)
{
    struct member *member = roster_find(&self->roster, event->worker);
    if (!member || !member_release(member, event->item)) {
        return;
    }

    /* Whatever it claims, the item must never go back to a worker of this size. */
    uint64_t needed_bytes = event->needed_bytes;
    if (needed_bytes <= member->memory_bytes) {
        needed_bytes = member->memory_bytes + 1;
    }
    backlog_return_oversized(&self->backlog, event->item, needed_bytes);
}

static void on_batch_received(struct coordinator *self, const struct event *event)
{
    struct effect acknowledgement = {
        .kind = EFFECT_ACKNOWLEDGE, .worker = event->worker, .batch = event->batch};
    append(&self->acknowledgements, acknowledgement);
    self->is_dirty = true;
}

static void on_committed(struct coordinator *self)
{
    for (size_t i = 0; i < self->acknowledgements.count; i++) {
        emit(self, self->acknowledgements.effects[i]);
    }

    self->acknowledgements.count = 0;
    self->is_dirty = false;
}

static void on_grant_cut(struct coordinator *self, const struct event *event)
{
    struct member *member = roster_find(&self->roster, event->worker);

    for (size_t i = 0; member && i < member->lease_count; i++) {
        struct range_set *items = &member->leases[i].items;
        if (member->leases[i].id != event->lease) {
            continue;
        }

        struct range rest = {event->item, items->ranges[items->count - 1].end};
        for (uint64_t item = rest.begin; item < rest.end; item++) {
            if (member_release(member, item)) {
                range_set_add(&self->backlog.ordinary, (struct range){item, item + 1});
            }
        }
        return;
    }
}

static void on_worker_ended(struct coordinator *self, peer_id worker, bool crashed)
{
    struct member *member = roster_enlist(&self->roster, worker);
    if (member->has_ended) {
        return;
    }

    member->has_ended = true;
    member->heard_ms = self->now_ms;
    revoke_all(self, member, crashed);
    if (!crashed) {
        return;
    }

    self->fruitless_crashes++;
    self->loading_crashes += member->phase != WORKER_READY;
    if (self->loading_crashes >= LOADING_CRASH_LIMIT * self->expected_workers ||
        self->fruitless_crashes >= FRUITLESS_CRASH_LIMIT * self->expected_workers) {
        emit(self, (struct effect){.kind = EFFECT_GIVE_UP});
    }
}

void coordinator_handle(struct coordinator *coordinator, const struct event *event, uint64_t now_ms)
{
    coordinator->now_ms += size_min(now_ms - coordinator->caller_ms, COORDINATOR_TICK_MS);
    coordinator->caller_ms = now_ms;

    switch (event->kind) {
    case EVENT_TICK:
        on_tick(coordinator);
        break;
    case EVENT_HEARTBEAT:
        on_heartbeat(coordinator, event->worker, &event->heartbeat);
        break;
    case EVENT_ITEM_STORED:
        coordinator->fruitless_crashes = 0;
        finish_item(coordinator, event->worker, event->item);
        break;
    case EVENT_ITEM_TOO_BIG:
        on_item_too_big(coordinator, event);
        break;
    case EVENT_BATCH_RECEIVED:
        on_batch_received(coordinator, event);
        break;
    case EVENT_COMMITTED:
        on_committed(coordinator);
        break;
    case EVENT_GRANT_CUT:
        on_grant_cut(coordinator, event);
        break;
    case EVENT_COMMIT_WANTED:
    case EVENT_COMMIT_FAILED:
        break;
    case EVENT_WORKER_MOVED:
    case EVENT_WORKER_LEFT:
    case EVENT_WORKER_CRASHED:
        on_worker_ended(coordinator, event->worker, event->kind == EVENT_WORKER_CRASHED);
        break;
    }
}

bool coordinator_next_effect(struct coordinator *coordinator, struct effect *out)
{
    if (coordinator->outbox_taken == coordinator->outbox.count) {
        coordinator->outbox_taken = 0;
        coordinator->outbox.count = 0;
        return false;
    }
    *out = coordinator->outbox.effects[coordinator->outbox_taken++];
    return true;
}

uint32_t coordinator_attempt(const struct coordinator *coordinator, uint64_t item)
{
    return backlog_setback(&coordinator->backlog, item).attempts + 1;
}

bool coordinator_has_waiting_items(const struct coordinator *coordinator)
{
    const struct backlog *backlog = &coordinator->backlog;
    return backlog->ordinary.count + backlog->suspects.count + backlog->oversized.count > 0;
}

bool coordinator_is_done(const struct coordinator *coordinator)
{
    return coordinator->unfinished == 0 && !coordinator->is_dirty;
}

struct coordinator *coordinator_create(uint64_t item_count, const struct range_set *finished,
                                       const struct coordinator_options *options)
{
    struct coordinator *self = memory_allocate(1, sizeof *self);
    self->expected_workers = size_max(options->expected_workers, 1);

    struct range rest = {0, item_count};
    for (struct range gap; range_set_first_gap(finished, rest, &gap); rest.begin = gap.end) {
        range_set_add(&self->backlog.ordinary, gap);
    }

    self->unfinished = range_set_size(&self->backlog.ordinary);
    return self;
}

void coordinator_destroy(struct coordinator *coordinator)
{
    if (!coordinator) {
        return;
    }

    backlog_free(&coordinator->backlog);
    roster_free(&coordinator->roster);
    free(coordinator->acknowledgements.effects);
    free(coordinator->outbox.effects);
    free(coordinator);
}
