#include "daemon/coordinator/grants.h"

#include "base/bounds.h"
#include "daemon/coordinator/affinity.h"
#include "daemon/coordinator/crashes.h"

enum {
    /* A worker holds the batch that it runs and the next, so that it never waits for a grant. */
    BATCHES_HELD = 2,
    /* While it has a full batch, it is topped up by no less than this fraction of one. */
    TOP_UPS_PER_BATCH = 4,

    /* Fractions of `lease_ms`: how old a lease must be to be copied, and how long the copier must
     * have been idle. Workers that end at about the same time then do not get in each other's way.
     */
    STRAGGLER_DIVISOR = 3,
    IDLE_DIVISOR = 15,
};

static void grant(struct coordinator *self, struct lease_holder *holder, struct range items,
                  bool alone)
{
    struct lease lease = {.id = self->next_lease++, .granted_ms = self->now_ms, .alone = alone};
    lease_table_add_lease(&self->lease_table, holder, lease, items);
    emit(self, (struct effect){.kind = EFFECT_GRANT,
                               .worker = holder->id,
                               .lease = lease.id,
                               .items = items,
                               .alone = alone});
}

static void grant_alone(struct coordinator *self, struct lease_holder *holder, uint64_t item)
{
    grant(self, holder, (struct range){item, item + 1}, true);
}

/* The lease table lists only unfinished items, and any number of holders may run this one. */
static void grant_control(struct coordinator *self, struct lease_holder *holder)
{
    holder->control = (struct control){
        .lease = self->next_lease++, .item = self->control.begin, .granted_ms = self->now_ms};
    emit(self, (struct effect){.kind = EFFECT_GRANT,
                               .worker = holder->id,
                               .lease = holder->control.lease,
                               .items = self->control,
                               .alone = true});
}

static void grant_suspects(struct coordinator *self, struct lease_holder *holder)
{
    struct suspect_half half = suspects_take(&self->backlog.suspects);
    holder->suspects_crash = half.crash;

    for (size_t i = 0; i < half.items.count; i++) {
        grant(self, holder, half.items.ranges[i], range_set_size(&half.items) == 1);
    }
    range_set_free(&half.items);
}

/* Grants an ordinary item far from those that were tried, since bad items often lie together. */
static void grant_probe(struct coordinator *self, struct lease_holder *holder)
{
    struct range_set *waiting = &self->backlog.ordinary;
    struct range longest = {0};
    for (size_t i = 0; i < waiting->count; i++) {
        struct range range = waiting->ranges[i];
        longest = range.end - range.begin > longest.end - longest.begin ? range : longest;
    }

    uint64_t item = longest.begin + (longest.end - longest.begin) / 2;
    range_set_remove(waiting, (struct range){item, item + 1});
    grant_alone(self, holder, item);
}

/* Gives a worker that holds nothing whatever must run without other items. */
static void grant_separate_work(struct coordinator *self, struct lease_holder *holder)
{
    struct backlog *backlog = &self->backlog;
    const struct slot_record *slot = slots_find_or_add(&self->slots, holder->slot);
    const struct range_set *untried = &self->retrial.untried;
    bool is_tester = retrial_is_tester(&self->retrial, holder->slot);
    bool has_control = self->control.begin < self->control.end;

    /* A crash of an unreliable worker would say little about the suspects. */
    bool leaves_suspects = slots_is_unreliable(&self->slots, slot) && backlog->ordinary.count > 0 &&
                           !self->options.is_endless;

    uint64_t item;
    holder->suspects_crash = 0;
    if (is_tester && untried->count > 0) {
        if (!lease_table_holder(&self->lease_table, untried->ranges[0].begin)) {
            grant_alone(self, holder, untried->ranges[0].begin);
        }
    } else if (has_control && (is_tester || slot_needs_control(slot))) {
        grant_control(self, holder);
    } else if (slots_needs_probe(&self->slots, slot) && backlog->ordinary.count > 0) {
        grant_probe(self, holder);
    } else if (backlog->suspects.count > 0 && !leaves_suspects) {
        grant_suspects(self, holder);
    } else if (backlog_find_oversized(backlog, 0, holder->memory_bytes, &item)) {
        range_set_remove(&backlog->oversized, (struct range){item, item + 1});
        grant_alone(self, holder, item);
    }
}

static bool has_separate_work(const struct coordinator *self, const struct lease_holder *holder)
{
    uint64_t item;
    return self->backlog.suspects.count > 0 ||
           backlog_find_oversized(&self->backlog, 0, holder->memory_bytes, &item);
}

/* The workers of an endless job may never run out of items. So where some must run without others,
 * the worker that holds the fewest is given no more. */
static bool must_run_out(const struct coordinator *self, const struct lease_holder *holder)
{
    if (!self->options.is_endless || holder->held == 0) {
        return false;
    }
    if (retrial_is_tester(&self->retrial, holder->slot)) {
        return true;
    }
    if (!has_separate_work(self, holder)) {
        return false;
    }

    for (size_t i = 0; i < self->lease_table.count; i++) {
        const struct lease_holder *other = &self->lease_table.holders[i];
        if (other->held < holder->held && lease_holder_takes_work(other) &&
            has_separate_work(self, other)) {
            return false;
        }
    }
    return true;
}

/* The worker's share of what is unfinished, in proportion to its capacity, so that no worker's
 * batch runs short while others have a queue. */
static uint64_t share_of(const struct coordinator *self, const struct lease_holder *holder)
{
    uint64_t that_matter = size_min(self->unfinished, self->shared_capacity * 2 * AFFINITY_BATCHES);
    return size_divide_up(that_matter * holder->capacity, self->shared_capacity);
}

/* Brings the worker up to two batches, or to its share of what is left if that is less. So shards
 * shrink towards the end, and all workers end at about the same time. */
static void top_up(struct coordinator *self, struct lease_holder *holder)
{
    uint64_t share = share_of(self, holder);
    uint64_t target = size_min(BATCHES_HELD * holder->capacity, share);
    if (holder->held >= target) {
        return;
    }

    uint64_t room = target - holder->held;
    if (holder->held > holder->capacity && room < holder->capacity / TOP_UPS_PER_BATCH) {
        return;
    }

    while (room > 0 && self->backlog.ordinary.count > 0) {
        struct range items = affinity_take(self, holder, room, share, target);
        room -= size_min(room, items.end - items.begin);
        grant(self, holder, items, false);
    }
}

void grants_note(struct coordinator *self, struct lease_holder *holder)
{
    if (holder->is_noted) {
        return;
    }

    holder->is_noted = true;
    self->noted =
        memory_grow(self->noted, &self->noted_capacity, self->noted_count + 1, sizeof *self->noted);
    self->noted[self->noted_count++] = holder->id;
}

void grants_offer(struct coordinator *self)
{
    for (size_t i = 0; i < self->noted_count; i++) {
        struct lease_holder *holder = lease_table_find(&self->lease_table, self->noted[i]);
        if (!holder) {
            continue;
        }

        holder->is_noted = false;
        holder->is_set_aside = crashes_delay_left_ms(self, holder->slot) > 0;
        if (lease_holder_takes_work(holder) && holder->held == 0) {
            grant_separate_work(self, holder);
        }
        if (lease_holder_takes_work(holder) && !lease_holder_runs_alone(holder) &&
            holder->suspects_crash == 0 && !must_run_out(self, holder)) {
            top_up(self, holder);
        }
    }
    self->noted_count = 0;
}

/* Stragglers */

static bool may_copy(const struct coordinator *self, uint64_t item)
{
    return !lease_table_has_copy(&self->lease_table, item) &&
           backlog_is_harmless(&self->backlog, item);
}

/* Fills the copier's batch, starting from the end, which the holder reaches last. */
static void copy_range(struct coordinator *self, struct lease_holder *copier, struct range items)
{
    uint64_t end = items.end;

    while (end > items.begin && copier->held < copier->capacity) {
        uint64_t lowest = end - size_min(copier->capacity - copier->held, end - items.begin);
        uint64_t begin = end;
        while (begin > lowest && may_copy(self, begin - 1)) {
            begin--;
        }

        if (begin < end) {
            grant(self, copier, (struct range){begin, end}, false);
            end = begin;
        } else {
            end--;
        }
    }
}

static void copy_from(struct coordinator *self, struct lease_holder *copier,
                      const struct lease_holder *holder)
{
    for (size_t i = holder->lease_count; i-- > 0;) {
        const struct lease *lease = &holder->leases[i];
        if (self->now_ms - lease->granted_ms < self->options.lease_ms / STRAGGLER_DIVISOR) {
            continue;
        }

        for (size_t j = lease->items.count; j-- > 0;) {
            copy_range(self, copier, lease->items.ranges[j]);
        }
    }
}

void grants_copy_stragglers(struct coordinator *self)
{
    struct lease_table *table = &self->lease_table;
    if (self->backlog.ordinary.count > 0) {
        return;
    }

    /* One pass over the holders serves all copiers. */
    size_t holder = 0;
    for (size_t i = 0; i < table->count; i++) {
        struct lease_holder *copier = &table->holders[i];
        uint64_t idle_ms = self->now_ms - copier->busy_ms;
        if (!lease_holder_takes_work(copier) || copier->held > 0 ||
            idle_ms < self->options.lease_ms / IDLE_DIVISOR) {
            continue;
        }

        while (holder < table->count && copier->held < copier->capacity) {
            if (holder != i) {
                copy_from(self, copier, &table->holders[holder]);
            }
            holder += copier->held < copier->capacity;
        }
    }
}
