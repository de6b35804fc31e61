/* Each worker's successes and crashes on this job. A worker that crashes comes back as another
 * process with another connection, so the record is that of its slot: its place under its
 * supervisor.
 *
 * A crash alone does not show whether the host or an item is at fault. So a slot is judged against
 * the others: it is set aside when it crashes more often than they do. The caller supplies the
 * time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/number_map.h"

struct slot_record {
    uint64_t id;
    uint64_t present_until_ms; /* unless it is heard of again */

    uint64_t finished; /* items */
    uint64_t crashes;
    uint64_t crashed_ms;
    uint64_t worked_ms; /* since then */
    uint64_t isolated;  /* items that have crashed it when run alone */

    uint64_t recent_crashes;      /* since it last worked well for a while */
    uint64_t fruitless_crashes;   /* since it last finished an item */
    uint64_t unexplained_crashes; /* those of them in which it held no unfinished item */
};

/* Zero-initialised is empty. Adding a record moves the others. */
struct slots {
    struct slot_record *records;
    size_t count;
    size_t capacity;
    struct number_map positions; /* from 1 */

    /* As of the last slots_review. A slot is usable while it is present and not broken. */
    uint64_t now_ms;
    uint64_t job_finished;
    size_t usable_count;
    size_t broken_count;     /* of those that are present */
    uint64_t fewest_crashes; /* the recent ones of a usable slot */
};

void slots_free(struct slots *slots);

/* NULL if it is unknown. */
struct slot_record *slots_find(const struct slots *slots, uint64_t id);

/* Finds the record, or adds an empty one. */
struct slot_record *slots_find_or_add(struct slots *slots, uint64_t id);

void slot_note_crash(struct slot_record *slot, bool held_items, uint64_t now_ms);

/* Its recent crashes are forgotten if it has worked for `forgiven_ms` since the last. */
void slot_note_success(struct slot_record *slot, uint64_t forgiven_ms);

/* Whether it has crashed so often in a row that it should next run an item known to be good. */
bool slot_needs_control(const struct slot_record *slot);

/* Whether it is close to counting as broken, perhaps only from a run of bad items. */
bool slots_needs_probe(const struct slots *slots, const struct slot_record *slot);

/* `job_finished` counts the job's finished items; it is 0 until one has succeeded. */
void slots_review(struct slots *slots, uint64_t job_finished, uint64_t now_ms);

bool slots_is_usable(const struct slots *slots, const struct slot_record *slot);

/* Whether it has lately crashed more often than another usable slot, by more than chance. */
bool slots_is_unreliable(const struct slots *slots, const struct slot_record *slot);

/* For how long after its last crash it gets no work; 0 unless it is unreliable. */
uint64_t slots_delay_ms(const struct slots *slots, const struct slot_record *slot);

/* The usable slot with the best record, other than `except`, which may be NULL. NULL if there is
 * none. */
const struct slot_record *slots_most_reliable(const struct slots *slots,
                                              const struct slot_record *except);
