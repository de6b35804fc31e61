/* The daemon's jobs, as its loop knows them. Requests change only what is wanted of a job, which is
 * its entry; queue_reconcile brings the dispatcher into line with that. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>

#include "base/error.h"
#include "base/hash.h"
#include "daemon/dispatch/dispatcher.h"
#include "daemon/service/background_tasks.h"
#include "daemon/service/state.h"

struct queued_job {
    struct hash id;
    struct queue_entry entry;
    json_t *header;       /* NULL if its folder cannot be read */
    struct totals totals; /* while it is served, the dispatcher's are newer */

    bool is_served; /* the dispatcher has it */
    bool is_complete;
    bool has_failed;    /* it waits for `sheaf resume`, or the daemon's next start */
    struct error cause; /* why it failed, or why its store could not be opened */
    bool seems_damaged; /* it is to be opened again, which heals it */
    uint64_t retry_ms;  /* when to try it again, after a failed open or being set aside */
};

struct queue {
    const struct state *state;
    struct dispatcher *dispatcher;
    struct background_tasks *tasks; /* one that changes a job has its id as subject */

    struct queued_job **jobs; /* in the order of submission */
    size_t count;
    size_t capacity;
    uint64_t removals; /* since the daemon started */
};

/* Reads a job from its folder, on any thread. One that cannot be read is healed, or has failed. */
struct queued_job *queued_job_load(const struct state *state, struct hash id);

/* Accepts NULL. */
void queued_job_free(struct queued_job *job);

/* Fails, with the remedy, for a job that has work left which this build cannot compute. */
bool queued_job_check_numerics(const struct queued_job *job, struct error *error);

/* Fills an empty queue from the state folder. */
bool queue_load(struct queue *queue, struct error *error);
void queue_free(struct queue *queue);

/* Takes over a job that the queue lacks. */
void queue_add(struct queue *queue, struct queued_job *job);

/* Frees a job that is not served. */
void queue_drop(struct queue *queue, struct queued_job *job);

/* Marks a damaged job to be healed and served again. False if that was tried without success. */
bool queued_job_note_damage(struct queued_job *job);

/* Whether its store cannot be opened or written, as on a full disk. */
bool queue_is_paused(const struct queue *queue, const struct queued_job *job);

/* Withdraws a job from the dispatcher. It is served again after a few seconds. */
void queue_interrupt(struct queue *queue, struct queued_job *job);

/* Opens the store of a job that is not served, on any thread. */
struct store *queue_open_store(const struct state *state, struct hash id, struct error *error);

/* NULL if there is none. */
struct queued_job *queue_get(const struct queue *queue, struct hash id);

/* By its id, or by a beginning of it that no other job shares. It fails for a job that the caller
 * may not access exactly as if there were none. `text` may be NULL. */
struct queued_job *queue_find(const struct queue *queue, const struct caller *caller,
                              const char *text, struct error *error);

/* Starts and withdraws jobs as their entries ask, and takes note of those that have ended. */
void queue_reconcile(struct queue *queue);
