/* Runs one job's coordinator against the world: messages become its events, and its effects become
 * messages and writes to the store. The caller owns the loop:
 *
 *     while (one_job_poll(dispatcher, error) && !one_job_is_done(dispatcher))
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

struct one_job_options {
    size_t expected_workers;

    /* Asked to kill a worker that is stuck; its death is then reported as a crash. */
    void (*kill_worker)(void *context, peer_id worker);
    void *context;
};

/* By clock_now_ns; 0 until it has happened. */
struct one_job_times {
    uint64_t first_ready_ns; /* a worker had loaded the job */
    uint64_t last_commit_ns;
};

struct one_job;

/* Borrows the store, which is sealed, and the transport. */
struct one_job *one_job_create(struct store *store, struct transport *transport,
                                     const struct one_job_options *options);

/* Accepts NULL. */
void one_job_destroy(struct one_job *dispatcher);

/* Handles the messages that have arrived and whatever is due. False when the job cannot go on: the
 * store failed, a worker cannot load the job, or workers keep crashing. */
bool one_job_poll(struct one_job *dispatcher, struct error *error);

/* News from a supervisor. The next poll acts on it. */
void one_job_worker_ended(struct one_job *dispatcher, peer_id worker, bool crashed);

/* Commits now, whether or not a commit is due. */
bool one_job_commit(struct one_job *dispatcher, struct error *error);

bool one_job_is_done(const struct one_job *dispatcher);
struct one_job_times one_job_times(const struct one_job *dispatcher);
