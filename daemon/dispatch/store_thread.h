/* The thread that drives one job's store, so that only it ever waits for the disk.
 *
 * Tasks are done in the order given, and handed back in that order. One that fails, as on a full
 * disk, is tried again every second and holds up those behind it, so nothing is skipped or lost.
 * One thread at a time may call these functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "daemon/dispatch/store_task.h"
#include "store/store.h"

struct store_thread;

/* Nothing else may use the store until the store thread has ended. It adds 1 to the eventfd
 * `wake_fd` whenever it has news. */
struct store_thread *store_thread_start(struct store *store, bool closes_store, int wake_fd,
                                        struct error *error);

/* Takes a task from task_create. */
void store_thread_give(struct store_thread *store_thread, struct task *task);

/* Has it try each task that it holds once more, commit, and end. It gives up on results.pb. */
void store_thread_stop(struct store_thread *store_thread);

struct store_status {
    struct task *done;        /* linked by `next`, oldest first, and now the caller's */
    struct totals totals;     /* as of the last commit */
    struct error pause_cause; /* why its current task fails, or why it ended with work undone */
    uint64_t failures;        /* of tasks, ever */
    uint64_t busy_ms;         /* how long its current task has taken so far */
    bool has_ended;           /* it was stopped, or another coordinator has taken the folder */
};

void store_thread_take_news(struct store_thread *store_thread, struct store_status *out);

/* Stops it, and waits until it has ended. Accepts NULL. */
void store_thread_destroy(struct store_thread *store_thread);
