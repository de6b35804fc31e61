/* One job's engine on a thread of its own, so that the link never waits for a model to load or for
 * a forward pass. All these calls are for one other thread, and only runner_destroy blocks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "proto/wire.h"
#include "worker/engine.h"

enum runner_phase {
    RUNNER_LOADING,
    RUNNER_READY,
    RUNNER_REFUSED, /* the job could not be loaded */
    RUNNER_BROKEN,  /* the engine failed */
    RUNNER_STOPPED,
};

struct runner_status {
    enum runner_phase phase;
    size_t capacity;
    uint64_t steps;
    struct error error; /* why it refused or broke */
};

struct finished_item {
    uint64_t item;
    struct buffer outcome; /* a packed Outcome */
};

/* Zero-initialised is empty. */
struct finished_list {
    struct finished_item *items;
    size_t count;
    size_t capacity;
};

void finished_list_free(struct finished_list *list);

struct runner_options {
    struct engine_options engine;
    const char *worker_name; /* borrowed; goes into each result's provenance */
    int wake_fd;             /* an eventfd, raised when the phase changes or items finish */
};

struct runner;

/* Takes an envelope with a Load, even on failure, and starts loading its job. */
struct runner *runner_start(Sheaf__Envelope *load, const struct runner_options *options,
                            struct error *error);

/* Asks the thread to end, which it does after the load or the step that is under way. */
void runner_stop(struct runner *runner);

/* Stops the thread and waits for it. Accepts NULL. */
void runner_destroy(struct runner *runner);

const char *runner_job_id(const struct runner *runner);

/* Takes an envelope with a Grant. An item that is already running is not started again. */
void runner_submit(struct runner *runner, Sheaf__Envelope *grant);

void runner_read_status(struct runner *runner, struct runner_status *out);

/* The items that have finished since the last call, for the caller to free. */
struct finished_list runner_collect(struct runner *runner);
