/* How another thread reaches the daemon's loop: it hands over a call, and waits until the loop has
 * finished it. The loop never waits for that thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

struct request_context;

/* Embed it as the first member of a struct that holds the question and the answer. */
struct loop_call {
    /* Runs on the loop's thread. It, or something later on that thread, calls loop_call_finish. */
    void (*start)(struct loop_call *call, const struct request_context *context);

    struct loop_calls *calls;
    struct loop_call *next;
    pthread_cond_t ended;
    bool has_started;
    bool is_finished;
};

struct loop_calls;

struct loop_calls *loop_calls_create(struct error *error);

/* Once no thread is within a call. Accepts NULL. */
void loop_calls_destroy(struct loop_calls *calls);

/* On any thread but the loop's. False if the loop stopped before it had finished the call. */
bool loop_calls_make(struct loop_calls *calls, struct loop_call *call, struct error *error);

/* The rest are for the loop's thread. */

/* Readable while calls wait to be started. */
int loop_calls_wake_fd(const struct loop_calls *calls);

/* Starts them, in the order in which they came. */
void loop_calls_start(struct loop_calls *calls, const struct request_context *context);

/* After this the call is its thread's again, and may be gone. */
void loop_call_finish(struct loop_call *call);

/* Fails the unfinished calls, and all later ones. Nothing may touch them again. Accepts NULL. */
void loop_calls_close(struct loop_calls *calls);
