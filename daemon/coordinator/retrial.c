#include "daemon/coordinator/retrial.h"

enum {
    TESTS_WANTED = 2
};

/* Bad items are rare. Where most of a job crashes its workers, they are the likelier cause. */
static enum retrial_outcome conclude(const struct slots *slots, const struct range_set *isolated)
{
    bool are_rare = range_set_size(isolated) <= slots->job_finished;
    return are_rare ? RETRIAL_ITEMS_AT_FAULT : RETRIAL_WORKERS_AT_FAULT;
}

enum retrial_outcome retrial_advance(struct retrial *retrial, const struct slots *slots,
                                     const struct range_set *isolated)
{
    if (retrial->has_tester && slots_is_usable(slots, slots_find(slots, retrial->tester))) {
        return RETRIAL_UNDER_WAY;
    }

    const struct slot_record *first =
        retrial->tests_done > 0 ? slots_find(slots, retrial->first_tester) : NULL;
    const struct slot_record *next = slots_most_reliable(slots, first);

    retrial->has_tester = next && retrial->tests_done < TESTS_WANTED;
    if (retrial->has_tester) {
        retrial->tester = next->id;
        range_set_assign(&retrial->untried, isolated);
        return RETRIAL_UNDER_WAY;
    }
    return retrial->tests_done > 0 ? conclude(slots, isolated) : RETRIAL_UNDER_WAY;
}

bool retrial_is_tester(const struct retrial *retrial, uint64_t slot)
{
    return retrial->has_tester && retrial->tester == slot;
}

void retrial_reset(struct retrial *retrial)
{
    range_set_free(&retrial->untried);
    *retrial = (struct retrial){0};
}

void retrial_note_isolated(struct retrial *retrial, uint64_t item)
{
    if (retrial->has_tester) {
        range_set_add(&retrial->untried, (struct range){item, item + 1});
    }
}

void retrial_note_tried(struct retrial *retrial, uint64_t item)
{
    range_set_remove(&retrial->untried, (struct range){item, item + 1});
}

void retrial_note_control(struct retrial *retrial, uint64_t slot)
{
    if (!retrial_is_tester(retrial, slot) || retrial->untried.count > 0) {
        return;
    }

    retrial->has_tester = false;
    if (retrial->tests_done++ == 0) {
        retrial->first_tester = slot;
    }
}
