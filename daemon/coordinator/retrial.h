/* Deciding whether the items that crashed a worker when run alone are to blame.
 *
 * They wait until the rest of the job is done, when most is known about the workers. The most
 * reliable one then tests them: it runs each alone, and then a control, which is an item that has
 * been finished before. If it crashes on the control too, its test shows nothing. The items that
 * are left fail after the tests of two workers, or of the only one there is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/range_set.h"
#include "daemon/coordinator/slots.h"

/* Zero-initialised has not begun. */
struct retrial {
    bool has_tester;
    uint64_t tester;          /* a slot */
    struct range_set untried; /* by the tester */

    unsigned tests_done;
    uint64_t first_tester;
};

enum retrial_outcome {
    RETRIAL_UNDER_WAY,
    RETRIAL_ITEMS_AT_FAULT,
    RETRIAL_WORKERS_AT_FAULT,
};

/* Finds a tester for the `isolated` items if there is none, or else ends the retrial. */
enum retrial_outcome retrial_advance(struct retrial *retrial, const struct slots *slots,
                                     const struct range_set *isolated);

bool retrial_is_tester(const struct retrial *retrial, uint64_t slot);

/* Forgets every test, so that the next isolated items have a retrial of their own. */
void retrial_reset(struct retrial *retrial);

/* An item that is isolated during a test joins it. */
void retrial_note_isolated(struct retrial *retrial, uint64_t item);

/* The item is finished, or the tester could not finish it. */
void retrial_note_tried(struct retrial *retrial, uint64_t item);

/* A worker of that slot has finished the control. */
void retrial_note_control(struct retrial *retrial, uint64_t slot);
