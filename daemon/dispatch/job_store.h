/* A job's store as the dispatcher sees it: a queue of tasks that never blocks the caller.
 *
 * Tasks are done in the order given, and handed back in that order. One that fails, as on a full
 * disk, is tried again every second and holds up those behind it, so nothing is skipped or lost.
 * One thread at a time may use it. */
#pragma once

#include "daemon/dispatch/store_task.h"

struct store_status {
    struct store_task *done;  /* linked by `next`, oldest first, and now the caller's */
    struct totals totals;     /* as of the last commit */
    struct error pause_cause; /* why its current task fails, or why it ended with work undone */
    uint64_t failures;        /* of tasks, ever */
    uint64_t busy_ms;         /* how long its current task has taken so far */
    bool has_ended;           /* it was stopped, or another coordinator has taken the folder */

    /* Only for an endless job, whose `totals` also count what has yet to become an item. */
    uint64_t item_count;
    struct range_set dropped; /* unfinished items that are no longer wanted; now the caller's */
};

/* Each kind of store has this as its first member. */
struct job_store {
    /* Takes a task from store_task_create. */
    void (*give)(struct job_store *store, struct store_task *task);
    void (*take_status)(struct job_store *store, struct store_status *out);

    /* Makes it try each queued task once more, commit, and end, without finishing results.pb. */
    void (*stop)(struct job_store *store);

    /* Stops it, and waits until it has ended. */
    void (*destroy)(struct job_store *store);

    /* The job, as store/store.h describes it. Read these before giving the first task. */
    const Sheaf__JobHeader *header;
    uint64_t job_revision;
    uint64_t item_count;
    const struct range_set *finished;
    struct totals totals;
    struct range good_item;
    struct range typical_row; /* none for a job with one point */
};
