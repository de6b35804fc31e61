/* One job's engine on a thread of its own, so that the worker's loop never waits for a model to
 * load or for a forward pass. Only that loop makes these calls; only destroying it blocks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "engine/engine.h"
#include "transport/wire.h"

enum engine_thread_phase {
    ENGINE_THREAD_LOADING,
    ENGINE_THREAD_READY,
    ENGINE_THREAD_REFUSED, /* the job could not be loaded; it is tried again after `retry_ms` */
    ENGINE_THREAD_BROKEN,  /* the engine failed */
    ENGINE_THREAD_STOPPED,
};

struct engine_thread_status {
    enum engine_thread_phase phase;
    size_t capacity;     /* 0 until the job has been loaded */
    size_t memory_bytes; /* likewise */
    uint64_t steps;
    bool is_idle;       /* the engine has nothing to do */
    struct error error; /* why it refused or broke */
};

struct finished_item {
    uint64_t item;
    struct buffer outcome; /* a packed Outcome; empty for an item that is handed back */
};

/* Zero-initialised is empty. */
struct finished_list {
    struct finished_item *items;
    size_t count;
    size_t capacity;
    uint64_t generated_tokens;
};

void finished_list_free(struct finished_list *list);

struct model_roots;

struct engine_thread_options {
    struct engine_options engine;
    const struct model_roots *model_roots; /* borrowed; NULL allows any model */
    uint64_t retry_ms;
    const char *worker_name; /* borrowed; goes into each result's provenance */
    int wake_fd;             /* an eventfd, raised when the phase changes or items finish */
};

struct engine_thread;

/* Takes an envelope with a Load, even on failure, and starts loading its job. */
struct engine_thread *engine_thread_start(Sheaf__Envelope *load,
                                          const struct engine_thread_options *options,
                                          struct error *error);

/* Asks the thread to end, which it does after the load or the step that is under way. */
void engine_thread_stop(struct engine_thread *self);

/* Asks it to hand back the items that have not started, finish the others, and then end. */
void engine_thread_wind_down(struct engine_thread *self);

/* Stops the thread and waits for it. Accepts NULL. */
void engine_thread_destroy(struct engine_thread *self);

/* Leaves a stuck thread to itself, with all that it owns, for a process that is about to exit. */
void engine_thread_abandon(struct engine_thread *self);

/* The envelope with which it was started. */
const Sheaf__Envelope *engine_thread_load(const struct engine_thread *self);

/* Takes an envelope with a Grant or a Withdrawal. An item that is already running is not started
 * again, and a lease that is to run alone cancels every other item. */
void engine_thread_submit(struct engine_thread *self, Sheaf__Envelope *message);

void engine_thread_read_status(struct engine_thread *self, struct engine_thread_status *out);

/* The items that have finished since the last call, for the caller to free. */
struct finished_list engine_thread_collect(struct engine_thread *self);
