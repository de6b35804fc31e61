/* Work that waits for a disk or the network, done on a thread each so that the daemon's loop never
 * does. Only the loop's thread makes these calls. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/hash.h"

enum {
    BACKGROUND_TASKS_AT_ONCE = 32
};

/* Embed it as the first member of a struct that holds what the two functions need. */
struct background_task {
    void (*work)(struct background_task *task);   /* on its own thread */
    void (*finish)(struct background_task *task); /* then on the loop's; it frees the task */

    /* What it works on. No two tasks under way have the same. */
    struct hash subject;

    pthread_t thread;
    int wake_fd;
    atomic_bool is_done;
};

struct background_tasks {
    struct background_task *running[BACKGROUND_TASKS_AT_ONCE];
    size_t count;
    int wake_fd; /* readable when one is done */

    atomic_bool is_stopping; /* long tasks look at it, and give up */
};

bool background_tasks_open(struct background_tasks *tasks, struct error *error);

bool background_tasks_have(const struct background_tasks *tasks, struct hash subject);

/* False, and the task stays the caller's, when its subject is taken or there is no room now. */
bool background_tasks_start(struct background_tasks *tasks, struct background_task *task);

/* Finishes those that are done. */
void background_tasks_collect(struct background_tasks *tasks);

/* Finishes all. False if some are still at work after that long, such as on a download: then all
 * that they use must be left as it is until the process ends. */
bool background_tasks_close(struct background_tasks *tasks, uint64_t patience_ms);
