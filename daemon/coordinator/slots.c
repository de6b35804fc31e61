#include "daemon/coordinator/slots.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

enum {
    /* A slot with so many more recent crashes than another is unreliable. */
    EXCESS_CRASHES = 2,
    FIRST_DELAY_MS = 1000,
    MOST_DELAY_DOUBLINGS = 9,

    CRASHES_BEFORE_CONTROL = 10,
    EXCESS_ISOLATED_ITEMS = 2,

    /* Reaching any of these makes a slot broken. The last rises by one for each finished item. */
    UNEXPLAINED_CRASH_LIMIT = 3,
    FRUITLESS_CRASH_LIMIT = 20,
    ISOLATED_ITEM_LIMIT = 8,
};

void slots_free(struct slots *slots)
{
    free(slots->records);
    number_map_free(&slots->positions);
}

struct slot_record *slots_find(const struct slots *slots, uint64_t id)
{
    uint64_t position = number_map_get(&slots->positions, id);
    return position > 0 ? &slots->records[position - 1] : NULL;
}

struct slot_record *slots_find_or_add(struct slots *slots, uint64_t id)
{
    struct slot_record *slot = slots_find(slots, id);
    if (slot) {
        return slot;
    }

    slots->records = memory_grow(slots->records, &slots->capacity, slots->count + 1, sizeof *slot);
    slot = &slots->records[slots->count++];
    *slot = (struct slot_record){.id = id};
    number_map_set(&slots->positions, id, slots->count);
    return slot;
}

void slot_note_crash(struct slot_record *slot, bool held_items, uint64_t now_ms)
{
    slot->crashes++;
    slot->recent_crashes++;
    slot->fruitless_crashes++;
    slot->unexplained_crashes += !held_items;
    slot->crashed_ms = now_ms;
    slot->worked_ms = 0;
}

void slot_note_success(struct slot_record *slot, uint64_t forgiven_ms)
{
    slot->finished++;
    slot->fruitless_crashes = 0;
    slot->unexplained_crashes = 0;
    if (slot->worked_ms >= forgiven_ms) {
        slot->recent_crashes = 0;
    }
}

bool slot_needs_control(const struct slot_record *slot)
{
    return slot->fruitless_crashes >= CRASHES_BEFORE_CONTROL;
}

bool slots_needs_probe(const struct slots *slots, const struct slot_record *slot)
{
    return slot->isolated >= slots->job_finished + EXCESS_ISOLATED_ITEMS ||
           (slots->job_finished == 0 && slot_needs_control(slot));
}

bool slots_is_usable(const struct slots *slots, const struct slot_record *slot)
{
    bool is_broken = slot->unexplained_crashes >= UNEXPLAINED_CRASH_LIMIT ||
                     slot->fruitless_crashes >= FRUITLESS_CRASH_LIMIT ||
                     slot->isolated >= slots->job_finished + ISOLATED_ITEM_LIMIT;
    return slots->now_ms < slot->present_until_ms && !is_broken;
}

void slots_review(struct slots *slots, uint64_t job_finished, uint64_t now_ms)
{
    slots->now_ms = now_ms;
    slots->job_finished = job_finished;
    slots->usable_count = 0;
    slots->broken_count = 0;
    slots->fewest_crashes = UINT64_MAX;

    for (size_t i = 0; i < slots->count; i++) {
        const struct slot_record *slot = &slots->records[i];
        if (slots_is_usable(slots, slot)) {
            slots->usable_count++;
            slots->fewest_crashes = size_min(slots->fewest_crashes, slot->recent_crashes);
        } else if (now_ms < slot->present_until_ms) {
            slots->broken_count++;
        }
    }
}

bool slots_is_unreliable(const struct slots *slots, const struct slot_record *slot)
{
    return slots->usable_count > 0 &&
           slot->recent_crashes >= slots->fewest_crashes + EXCESS_CRASHES;
}

uint64_t slots_delay_ms(const struct slots *slots, const struct slot_record *slot)
{
    if (!slots_is_unreliable(slots, slot)) {
        return 0;
    }

    uint64_t doublings = slot->recent_crashes - slots->fewest_crashes - EXCESS_CRASHES;
    return (uint64_t)FIRST_DELAY_MS << size_min(doublings, MOST_DELAY_DOUBLINGS);
}

static double items_per_crash(const struct slot_record *slot)
{
    return (double)(slot->finished + 1) / (double)(slot->crashes + 1);
}

const struct slot_record *slots_most_reliable(const struct slots *slots,
                                              const struct slot_record *except)
{
    const struct slot_record *best = NULL;
    for (size_t i = 0; i < slots->count; i++) {
        const struct slot_record *slot = &slots->records[i];
        if (slot != except && slots_is_usable(slots, slot) &&
            (!best || items_per_crash(slot) > items_per_crash(best))) {
            best = slot;
        }
    }
    return best;
}
