/* Runs one job's coordinator against the world: messages become its events, and its effects become
 * messages and writes to the store. The caller owns the loop:
 *
 *     while (dispatcher_poll(dispatcher, error) && !dispatcher_is_done(dispatcher))
 *         transport_wait(transport, NULL, 0, DISPATCHER_POLL_MS);
 *
 * Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "daemon/coordinator/coordinator.h"
#include "daemon/store/store.h"
#include "proto/transport.h"

enum {
    /* The longest that the caller may wait between polls. */
    DISPATCHER_POLL_MS = COORDINATOR_TICK_MS / 2
};

struct dispatcher_options {
    size_t expected_workers;

    /* Asked to kill a worker that is stuck; its death is then reported as a crash. */
    void (*kill_worker)(void *context, peer_id worker);
    void *context;
};

/* By clock_now_ns; 0 until it has happened. */
struct dispatcher_times {
    uint64_t first_ready_ns; /* a worker had loaded the job */
    uint64_t last_commit_ns;
};

struct dispatcher;

/* Borrows the store, which is sealed, and the transport. */
struct dispatcher *dispatcher_create(struct store *store, struct transport *transport,
                                     const struct dispatcher_options *options);

/* Accepts NULL. */
void dispatcher_destroy(struct dispatcher *dispatcher);

/* Handles the messages that have arrived and whatever is due. False when the job cannot go on: the
 * store failed, a worker cannot load the job, or workers keep crashing. */
bool dispatcher_poll(struct dispatcher *dispatcher, struct error *error);

/* News from a supervisor. The next poll acts on it. */
void dispatcher_worker_ended(struct dispatcher *dispatcher, peer_id worker, bool crashed);

/* Commits now, whether or not a commit is due. */
bool dispatcher_commit(struct dispatcher *dispatcher, struct error *error);

bool dispatcher_is_done(const struct dispatcher *dispatcher);
struct dispatcher_times dispatcher_times(const struct dispatcher *dispatcher);
