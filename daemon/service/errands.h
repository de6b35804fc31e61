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
    ERRANDS_AT_ONCE = 32
};

/* The first member of whatever the two functions need. */
struct errand {
    void (*work)(struct errand *errand);   /* on its own thread */
    void (*finish)(struct errand *errand); /* then on the loop's; it frees the errand */

    /* What it works on. No two errands under way have the same. */
    struct hash subject;

    pthread_t thread;
    int wake_fd;
    atomic_bool is_done;
};

struct errands {
    struct errand *under_way[ERRANDS_AT_ONCE];
    size_t count;
    int wake_fd; /* readable when one is done */

    atomic_bool is_stopping; /* long errands look at it, and give up */
};

bool errands_open(struct errands *errands, struct error *error);

bool errands_have(const struct errands *errands, struct hash subject);

/* False, and the errand stays the caller's, when its subject is taken or there is no room now. */
bool errands_start(struct errands *errands, struct errand *errand);

/* Finishes those that are done. */
void errands_collect(struct errands *errands);

/* Finishes all. False if some are still at work after that long, such as on a download: then all
 * that they use must be left as it is until the process ends. */
bool errands_close(struct errands *errands, uint64_t patience_ms);
