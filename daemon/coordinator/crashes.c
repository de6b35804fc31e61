#include "daemon/coordinator/crashes.h"

#include "base/bounds.h"

enum {
    /* In terms of `lease_ms`: for how long a slot is expected back, and how long it must work for
     * its crashes to be forgotten. */
    LEASES_PRESENT = 2,
    LEASES_TO_FORGIVE = 4,

    /* Per expected worker, so that one that crashes fast cannot end a job before others start. */
    LEAST_CRASHES_TO_GIVE_UP = 3,
};

void crashes_note_presence(struct coordinator *self, uint64_t slot)
{
    slots_find_or_add(&self->slots, slot)->present_until_ms =
        self->now_ms + LEASES_PRESENT * self->options.lease_ms;
}

void crashes_note_success(struct coordinator *self, struct lease_holder *holder, uint64_t item)
{
    slot_note_success(slots_find_or_add(&self->slots, holder->slot),
                      LEASES_TO_FORGIVE * self->options.lease_ms);
    self->fruitless_crashes = 0;

    if (holder->control.lease != 0 && holder->control.item == item) {
        holder->control.lease = 0;
        retrial_note_control(&self->retrial, holder->slot);
        self->needs_sweep = true;
    }
}

void crashes_note_finished(struct coordinator *self, uint64_t item)
{
    retrial_note_tried(&self->retrial, item);
    if (self->options.is_endless && self->backlog.isolated.count == 0) {
        retrial_reset(&self->retrial);
    }
}

/* The caller frees the result: the holder's items that no other holder runs. */
static struct range_set take_items(struct coordinator *self, struct lease_holder *holder)
{
    struct range_set taken = {0};

    while (holder->lease_count > 0) {
        struct range_set items = lease_table_end_lease(&self->lease_table, holder, 0);
        for (size_t i = 0; i < items.count; i++) {
            for (uint64_t item = items.ranges[i].begin; item < items.ranges[i].end; item++) {
                backlog_note_crash(&self->backlog, item);
                if (!lease_table_holder(&self->lease_table, item)) {
                    range_set_add(&taken, (struct range){item, item + 1});
                }
            }
        }
        range_set_free(&items);
    }
    return taken;
}

void crashes_note(struct coordinator *self, struct lease_holder *holder)
{
    crashes_note_presence(self, holder->slot);

    struct backlog *backlog = &self->backlog;
    struct slot_record *slot = slots_find_or_add(&self->slots, holder->slot);
    bool held_items = holder->held > 0;
    bool had_lone_lease = lease_holder_runs_alone(holder);
    struct range_set items = take_items(self, holder);
    bool ran_alone = had_lone_lease && items.count > 0;

    if (ran_alone && range_set_contains(&backlog->isolated, items.ranges[0].begin)) {
        /* This crash was expected, and is not held against the slot. */
        if (retrial_is_tester(&self->retrial, holder->slot)) {
            retrial_note_tried(&self->retrial, items.ranges[0].begin);
        }
        range_set_free(&items);
        return;
    }

    if (held_items) {
        backlog_clear_suspects(backlog, holder->suspects_crash);
    }
    if (ran_alone) {
        range_set_add(&backlog->isolated, items.ranges[0]);
        slot->isolated++;
        retrial_note_isolated(&self->retrial, items.ranges[0].begin);
    } else {
        suspects_add_crash(&backlog->suspects, &items);
    }
    range_set_free(&items);

    slot_note_crash(slot, held_items, self->now_ms);
    self->fruitless_crashes++;
}

bool crashes_await_retrial(const struct coordinator *self)
{
    uint64_t isolated = range_set_size(&self->backlog.isolated);
    return isolated > 0 && (self->options.is_endless || isolated == self->unfinished);
}

bool crashes_review(struct coordinator *self)
{
    const struct range_set *isolated = &self->backlog.isolated;
    bool has_control = self->control.begin < self->control.end;
    slots_review(&self->slots, has_control ? self->item_count - self->unfinished : 0, self->now_ms);

    enum retrial_outcome outcome = RETRIAL_UNDER_WAY;
    if (crashes_await_retrial(self)) {
        /* Where no item has succeeded, there is no control to wait for. */
        if (!has_control) {
            retrial_note_control(&self->retrial, self->retrial.tester);
        }
        outcome = retrial_advance(&self->retrial, &self->slots, isolated);
    }

    bool all_are_broken = self->slots.broken_count > 0 && self->slots.usable_count == 0 &&
                          self->fruitless_crashes >= LEAST_CRASHES_TO_GIVE_UP * self->most_sharers;

    if (outcome == RETRIAL_WORKERS_AT_FAULT || (outcome == RETRIAL_UNDER_WAY && all_are_broken)) {
        emit(self, (struct effect){.kind = EFFECT_GIVE_UP});
    }
    return outcome == RETRIAL_ITEMS_AT_FAULT;
}

uint64_t crashes_delay_left_ms(const struct coordinator *self, uint64_t slot)
{
    const struct slot_record *record = slots_find(&self->slots, slot);
    if (!record || retrial_is_tester(&self->retrial, slot)) {
        return 0;
    }

    uint64_t end_ms = record->crashed_ms + slots_delay_ms(&self->slots, record);
    return end_ms - size_min(end_ms, self->now_ms);
}
