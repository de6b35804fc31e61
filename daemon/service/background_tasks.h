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

/* The first member of whatever the two functions need. */
struct background_task {
    void (*work)(struct background_task *background_task); /* on its own thread */
    void (*finish)(struct background_task
                       *background_task); /* then on the loop's; it frees the background task */

    /* What it works on. No two background tasks under way have the same. */
    struct hash subject;

    pthread_t thread;
    int wake_fd;
    atomic_bool is_done;
};

struct background_tasks {
    struct background_task *under_way[BACKGROUND_TASKS_AT_ONCE];
    size_t count;
    int wake_fd; /* readable when one is done */

    atomic_bool is_stopping; /* long background tasks look at it, and give up */
};

bool background_tasks_open(struct background_tasks *background_tasks, struct error *error);

bool background_tasks_have(const struct background_tasks *background_tasks, struct hash subject);

/* False, and the background task stays the caller's, when its subject is taken or there is no room
 * now. */
bool background_tasks_start(struct background_tasks *background_tasks,
                            struct background_task *background_task);

/* Finishes those that are done. */
void background_tasks_collect(struct background_tasks *background_tasks);

/* Finishes all. False if some are still at work after that long, such as on a download: then all
 * that they use must be left as it is until the process ends. */
bool background_tasks_close(struct background_tasks *background_tasks, uint64_t patience_ms);
