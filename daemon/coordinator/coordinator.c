#include "daemon/coordinator/coordinator.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "daemon/coordinator/commits.h"
#include "daemon/coordinator/crashes.h"
#include "daemon/coordinator/grants.h"
#include "daemon/coordinator/state.h"
#include "transport/wire.h"

enum {
    /* No more of a worker's capacity is used, since each held item costs memory here. */
    CAPACITY_LIMIT = 1 << 16,

    /* For so many times `lease_ms`, oversized items wait for a large worker to come back. */
    LARGEST_PATIENCE = 2,

    /* For this fraction of `lease_ms` after one worker is ready, shares are kept for the others. */
    LATECOMER_DIVISOR = 3,
};

/* Finishing and taking back items */

/* A late result finds its item back in the backlog, or with other workers, or finished. */
static void finish_item(struct coordinator *self, peer_id worker, uint64_t item)
{
    bool was_unfinished = backlog_forget(&self->backlog, item);

    for (struct lease_holder *holder; (holder = lease_table_holder(&self->lease_table, item));) {
        lease_table_release(&self->lease_table, holder, item);
        grants_note(self, holder);
        was_unfinished = true;

        if (holder->id != worker) {
            emit(self, (struct effect){.kind = EFFECT_WITHDRAW,
                                       .worker = holder->id,
                                       .items = {item, item + 1}});
        }
    }

    crashes_note_finished(self, item);
    self->unfinished -= was_unfinished;
    self->needs_sweep |= crashes_await_retrial(self);
    self->commits.is_dirty = true;
}

static void fail_item(struct coordinator *self, enum effect_kind kind, uint64_t item)
{
    emit(self, (struct effect){.kind = kind,
                               .items = {item, item + 1},
                               .needed_bytes = number_map_get(&self->backlog.needed_bytes, item),
                               .attempts = coordinator_attempt(self, item) - 1});
    finish_item(self, PEER_COORDINATOR, item);
}

static void add_items(struct coordinator *self, uint64_t item_count)
{
    range_set_add(&self->backlog.ordinary, (struct range){self->item_count, item_count});
    self->unfinished += item_count - self->item_count;
    self->item_count = item_count;
    self->needs_sweep = true;
}

/* Lets a released item wait again, unless another holder still runs it. */
static void put_back(struct coordinator *self, uint64_t item)
{
    if (!lease_table_holder(&self->lease_table, item)) {
        self->needs_sweep |= self->backlog.ordinary.count == 0;
        backlog_add(&self->backlog, item);
    }
}

static void revoke_lease(struct coordinator *self, struct lease_holder *holder, size_t position)
{
    struct range_set items = lease_table_end_lease(&self->lease_table, holder, position);

    for (size_t i = 0; i < items.count; i++) {
        for (uint64_t item = items.ranges[i].begin; item < items.ranges[i].end; item++) {
            backlog_note_loss(&self->backlog, item);
            put_back(self, item);
        }
    }
    range_set_free(&items);
}

static void revoke_all(struct coordinator *self, struct lease_holder *holder)
{
    while (holder->lease_count > 0) {
        revoke_lease(self, holder, 0);
    }
    self->needs_sweep = true;
}

/* Time */

/* Its engine may hang on a lease that was revoked, or on an item that it has handed back. One that
 * is leaving gets no more grants, so nothing else would show that. */
static bool may_be_stuck_without_items(const struct lease_holder *holder)
{
    bool is_winding_down = holder->is_leaving && holder->phase == WORKER_READY;
    return !holder->has_ended && (holder->lists_leases || is_winding_down);
}

static void watch_workers(struct coordinator *self)
{
    for (size_t i = self->lease_table.count; i-- > 0;) {
        struct lease_holder *holder = &self->lease_table.holders[i];
        if (holder->held > 0) {
            holder->busy_ms = self->now_ms;
            slots_find_or_add(&self->slots, holder->slot)->worked_ms +=
                self->now_ms - self->sweep_ms;
        } else if (!may_be_stuck_without_items(holder)) {
            holder->progress_ms = self->now_ms;
        }

        if (self->now_ms - holder->heard_ms >= self->options.lease_ms) {
            revoke_all(self, holder);
            lease_table_remove(&self->lease_table, holder);
        } else if (self->now_ms - holder->progress_ms >= self->options.stall_ms) {
            emit(self, (struct effect){.kind = EFFECT_WORKER_STALLED, .worker = holder->id});
            holder->progress_ms = self->now_ms;
        }
    }
}

/* A worker that is yet to load counts as an average one, until the others have waited enough. */
static void weigh_shares(struct coordinator *self, size_t sharers)
{
    size_t ready = 0;
    uint64_t capacity = 0;
    range_set_free(&self->affinity);

    for (size_t i = 0; i < self->lease_table.count; i++) {
        const struct lease_holder *holder = &self->lease_table.holders[i];
        if (lease_holder_takes_work(holder)) {
            ready++;
            capacity += holder->capacity;
            range_set_add(&self->affinity, holder->affinity_range);
        }
    }

    if (ready == 0) {
        self->unready_ms = self->now_ms;
    } else if (self->now_ms - self->unready_ms < self->options.lease_ms / LATECOMER_DIVISOR) {
        capacity = capacity * sharers / ready;
    }
    self->shared_capacity = size_max(capacity, 1);
}

static void survey_workers(struct coordinator *self)
{
    size_t serving = 0;
    uint64_t most_bytes = self->surveyed_bytes;

    for (size_t i = 0; i < self->lease_table.count; i++) {
        struct lease_holder *holder = &self->lease_table.holders[i];
        if (lease_holder_is_serving(holder)) {
            serving++;
            most_bytes = size_max(most_bytes, holder->memory_bytes);
            grants_note(self, holder);
        }
    }

    size_t sharers = size_max(serving, self->options.expected_workers);
    self->most_sharers = size_max(self->most_sharers, sharers);
    weigh_shares(self, sharers);

    if (most_bytes >= self->largest_bytes ||
        self->now_ms - self->largest_ms >= LARGEST_PATIENCE * self->options.lease_ms) {
        self->largest_bytes = most_bytes;
        self->largest_ms = self->now_ms;
    }
}

static void fail_what_fits_nowhere(struct coordinator *self)
{
    /* With no worker at all, nothing can be told yet. */
    if (self->largest_bytes == 0 || self->largest_bytes == UINT64_MAX) {
        return;
    }

    uint64_t item;
    while (backlog_find_oversized(&self->backlog, self->largest_bytes + 1, UINT64_MAX, &item)) {
        fail_item(self, EFFECT_FAIL_TOO_BIG, item);
    }
}

static void fail_what_crashes_workers(struct coordinator *self)
{
    const struct range_set *isolated = &self->backlog.isolated;
    bool are_at_fault = crashes_review(self);

    while (are_at_fault && isolated->count > 0) {
        fail_item(self, EFFECT_FAIL_CRASHING, isolated->ranges[0].begin);
    }
}

static void on_tick(struct coordinator *self)
{
    bool sweeps = self->needs_sweep || self->now_ms - self->sweep_ms >= COORDINATOR_TICK_MS;
    if (sweeps) {
        watch_workers(self);
        survey_workers(self);
        fail_what_fits_nowhere(self);
        fail_what_crashes_workers(self);
        self->needs_sweep = false;
        self->sweep_ms = self->now_ms;
    }

    /* Grants come first, so that no worker waits for the disk. */
    grants_offer(self);
    if (sweeps && !self->options.is_endless) {
        grants_copy_stragglers(self);
    }
    commits_start_if_due(self);
}

/* Events about workers */

static bool lists_lease(const struct heartbeat *heartbeat, uint64_t lease)
{
    for (size_t i = 0; i < heartbeat->lease_count; i++) {
        if (heartbeat->leases[i] == lease) {
            return true;
        }
    }
    return false;
}

static void take_back_what_is_not_held(struct coordinator *self, struct lease_holder *holder,
                                       const struct heartbeat *heartbeat)
{
    for (size_t i = 0; i < heartbeat->returned_count; i++) {
        if (lease_table_release(&self->lease_table, holder, heartbeat->returned[i])) {
            put_back(self, heartbeat->returned[i]);
        }
    }

    uint64_t arrival_ms = self->options.lease_ms * 2 / 3;
    for (size_t i = holder->lease_count; i-- > 0;) {
        const struct lease *lease = &holder->leases[i];
        if (self->now_ms - lease->granted_ms >= arrival_ms && !lists_lease(heartbeat, lease->id)) {
            revoke_lease(self, holder, i);
        }
    }

    struct control *control = &holder->control;
    if (self->now_ms - control->granted_ms >= arrival_ms &&
        !lists_lease(heartbeat, control->lease)) {
        control->lease = 0;
    }
}

static void on_heartbeat(struct coordinator *self, peer_id worker,
                         const struct heartbeat *heartbeat)
{
    struct lease_holder *holder = lease_table_find_or_add(&self->lease_table, worker);
    if (holder->has_ended) {
        return;
    }

    holder->slot = heartbeat->slot;
    if (heartbeat->phase != WORKER_REFUSED && !heartbeat->is_leaving) {
        crashes_note_presence(self, holder->slot);
    }

    if (heartbeat->phase == WORKER_IDLE && !heartbeat->is_leaving &&
        crashes_delay_left_ms(self, holder->slot) == 0) {
        emit(self, (struct effect){.kind = EFFECT_LOAD, .worker = worker});
    }
    if (heartbeat->phase == WORKER_READY && holder->phase != WORKER_READY) {
        holder->busy_ms = self->now_ms;
        holder->progress_ms = self->now_ms;
    }
    if (heartbeat->progress != holder->progress) {
        holder->progress_ms = self->now_ms;
    }
    if (heartbeat->phase != holder->phase || heartbeat->is_leaving != holder->is_leaving) {
        self->needs_sweep = true;
    }

    holder->phase = heartbeat->phase;
    holder->is_leaving = heartbeat->is_leaving;
    holder->capacity = size_min(heartbeat->capacity, CAPACITY_LIMIT);
    holder->memory_bytes = heartbeat->memory_bytes;
    holder->lists_leases = heartbeat->lease_count > 0;
    holder->progress = heartbeat->progress;
    holder->heard_ms = self->now_ms;

    take_back_what_is_not_held(self, holder, heartbeat);
    grants_note(self, holder);
}

static void on_item_arrived(struct coordinator *self, const struct event *event)
{
    struct lease_holder *holder = lease_table_find(&self->lease_table, event->worker);
    if (lease_table_holds(&self->lease_table, event->worker, event->item)) {
        range_set_add(&holder->arrived, (struct range){event->item, event->item + 1});
    } else {
        holder->control.has_arrived = true;
    }
}

static void on_item_stored(struct coordinator *self, const struct event *event)
{
    struct lease_holder *holder = lease_table_find(&self->lease_table, event->worker);
    if (holder && !holder->has_ended) {
        crashes_note_success(self, holder, event->item);
    }

    uint64_t unfinished = self->unfinished;
    finish_item(self, event->worker, event->item);
    if (self->unfinished < unfinished && !self->options.is_endless) {
        self->control = (struct range){event->item, event->item + 1};
    }
}

static void on_item_too_big(struct coordinator *self, const struct event *event)
{
    struct lease_holder *holder = lease_table_find(&self->lease_table, event->worker);
    if (holder && holder->control.lease != 0) {
        /* A worker that reports the control item as too big has not crashed, so it passes. */
        crashes_note_success(self, holder, event->item);
    }
    if (!holder || !lease_table_release(&self->lease_table, holder, event->item)) {
        return;
    }
    retrial_note_tried(&self->retrial, event->item);

    /* Whatever it claims, the item must never go back to a worker of this size. */
    uint64_t needed_bytes = size_max(event->needed_bytes, holder->memory_bytes + 1);
    backlog_note_too_big(&self->backlog, event->item, needed_bytes);
    put_back(self, event->item);
    self->needs_sweep = true;
}

static void on_grant_cut(struct coordinator *self, const struct event *event)
{
    struct lease_holder *holder = lease_table_find(&self->lease_table, event->worker);

    for (size_t i = 0; holder && i < holder->lease_count; i++) {
        const struct range_set *items = &holder->leases[i].items;
        if (holder->leases[i].id != event->lease) {
            continue;
        }

        uint64_t end = items->ranges[items->count - 1].end;
        for (uint64_t item = event->item; item < end; item++) {
            if (lease_table_release(&self->lease_table, holder, item)) {
                put_back(self, item);
            }
        }
        grants_note(self, holder);
        return;
    }
}

static void on_worker_moved(struct coordinator *self, peer_id worker)
{
    struct lease_holder *holder = lease_table_find(&self->lease_table, worker);
    if (holder && !holder->has_ended) {
        revoke_all(self, holder);
        lease_table_remove(&self->lease_table, holder);
    }
}

static void on_worker_ended(struct coordinator *self, peer_id worker, bool crashed)
{
    struct lease_holder *holder = lease_table_find_or_add(&self->lease_table, worker);
    if (holder->has_ended) {
        return;
    }

    holder->has_ended = true;
    holder->heard_ms = self->now_ms;
    if (crashed) {
        crashes_note(self, holder);
    }
    revoke_all(self, holder);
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
    case EVENT_ITEM_ARRIVED:
        on_item_arrived(coordinator, event);
        break;
    case EVENT_ITEM_STORED:
        on_item_stored(coordinator, event);
        break;
    case EVENT_ITEM_TOO_BIG:
        on_item_too_big(coordinator, event);
        break;
    case EVENT_BATCH_RECEIVED:
        commits_note_batch(coordinator, event->worker, event->batch);
        break;
    case EVENT_COMMIT_WANTED:
        coordinator->commits.is_wanted = true;
        break;
    case EVENT_COMMITTED:
        commits_succeed(coordinator);
        break;
    case EVENT_GRANT_CUT:
        on_grant_cut(coordinator, event);
        break;
    case EVENT_WORKER_MOVED:
        on_worker_moved(coordinator, event->worker);
        break;
    case EVENT_WORKER_LEFT:
    case EVENT_WORKER_CRASHED:
        on_worker_ended(coordinator, event->worker, event->kind == EVENT_WORKER_CRASHED);
        break;
    case EVENT_SURVEY:
        coordinator->surveyed_bytes = event->memory_bytes;
        break;
    case EVENT_SLOT_SEEN:
        crashes_note_presence(coordinator, event->slot);
        break;
    case EVENT_ITEMS_ADDED:
        add_items(coordinator, event->item);
        break;
    case EVENT_ITEM_DROPPED:
        finish_item(coordinator, PEER_COORDINATOR, event->item);
        break;
    }
}

bool coordinator_next_effect(struct coordinator *coordinator, struct effect *out)
{
    if (coordinator->effects_taken == coordinator->effect_count) {
        coordinator->effects_taken = 0;
        coordinator->effect_count = 0;
        return false;
    }
    *out = coordinator->effects[coordinator->effects_taken++];
    return true;
}

uint32_t coordinator_attempt(const struct coordinator *coordinator, uint64_t item)
{
    return (uint32_t)number_map_get(&coordinator->backlog.attempts, item) + 1;
}

static bool awaits_control(const struct lease_holder *holder)
{
    return holder->control.lease != 0 && !holder->control.has_arrived;
}

bool coordinator_awaits_item(const struct coordinator *coordinator, peer_id worker, uint64_t item)
{
    const struct lease_holder *holder = lease_table_find(&coordinator->lease_table, worker);
    if (lease_table_holds(&coordinator->lease_table, worker, item)) {
        return !range_set_contains(&holder->arrived, item);
    }
    return holder && awaits_control(holder) && holder->control.item == item;
}

uint64_t coordinator_items_held(const struct coordinator *coordinator, peer_id worker)
{
    const struct lease_holder *holder = lease_table_find(&coordinator->lease_table, worker);
    return holder ? holder->held - range_set_size(&holder->arrived) + awaits_control(holder) : 0;
}

/* A retrial is interrupted when an item proves too big for its tester, and needs a larger one. */
static bool is_in_retrial(const struct coordinator *self)
{
    return self->retrial.has_tester && crashes_await_retrial(self);
}

bool coordinator_has_waiting_items(const struct coordinator *coordinator)
{
    const struct backlog *backlog = &coordinator->backlog;
    return backlog->ordinary.count + backlog->suspects.count + backlog->oversized.count > 0 ||
           is_in_retrial(coordinator);
}

bool coordinator_has_items_for(const struct coordinator *coordinator, uint64_t memory_bytes)
{
    const struct backlog *backlog = &coordinator->backlog;
    uint64_t item;
    return backlog->ordinary.count + backlog->suspects.count > 0 || is_in_retrial(coordinator) ||
           backlog_find_oversized(backlog, 0, memory_bytes, &item);
}

bool coordinator_awaits_another(const struct coordinator *coordinator, uint64_t slot)
{
    return !coordinator->options.is_endless && is_in_retrial(coordinator) &&
           coordinator->retrial.tester != slot;
}

bool coordinator_awaits_worker(const struct coordinator *coordinator, uint64_t slot,
                               uint64_t memory_bytes)
{
    uint64_t item;
    return (is_in_retrial(coordinator) && coordinator->retrial.tester == slot) ||
           backlog_find_oversized(&coordinator->backlog, 0, memory_bytes, &item);
}

uint64_t coordinator_set_aside_ms(const struct coordinator *coordinator, uint64_t slot)
{
    return crashes_delay_left_ms(coordinator, slot);
}

bool coordinator_is_done(const struct coordinator *coordinator)
{
    const struct commits *commits = &coordinator->commits;
    return !coordinator->options.is_endless && coordinator->unfinished == 0 && !commits->is_dirty &&
           !commits->is_under_way;
}

struct coordinator *coordinator_create(uint64_t item_count, const struct range_set *finished,
                                       const struct coordinator_options *options)
{
    struct coordinator *self = memory_allocate(1, sizeof *self);
    self->options = (struct coordinator_options){
        .is_endless = options->is_endless,
        .expected_workers = size_max(options->expected_workers, 1),
        .typical_row = options->typical_row,
        .lease_ms = options->lease_ms > 0 ? options->lease_ms : WIRE_LEASE_MS,
        .stall_ms = options->stall_ms > 0 ? options->stall_ms : COORDINATOR_STALL_MS,
    };
    self->next_lease = size_max(options->first_lease, 1);
    self->most_sharers = self->options.expected_workers;
    self->shared_capacity = 1;
    self->item_count = item_count;
    self->control = options->good_item;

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
    lease_table_free(&coordinator->lease_table);
    slots_free(&coordinator->slots);
    range_set_free(&coordinator->retrial.untried);
    range_set_free(&coordinator->affinity);
    free(coordinator->commits.acks);
    free(coordinator->noted);
    free(coordinator->effects);
    free(coordinator);
}
