/* Worker processes on this host: starts them, says how they ended, and starts them again.
 *
 * A worker is this same program, run with other arguments. Each has its own process group, so that
 * Ctrl-C reaches only its parent, and is killed by the kernel when the thread that started it ends.
 * The caller watches for SIGCHLD. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "proto/transport.h"

struct supervisor;

struct worker_exit {
    size_t slot;
    peer_id peer;
    bool crashed;   /* false when it was asked to end */
    char text[256]; /* "worker node7:4242 was killed by signal 9 (Killed)" */
};

struct supervisor *supervisor_create(size_t slot_count);

/* Ends the workers: asks them, and kills those that remain after `grace_ms`. Accepts NULL. */
void supervisor_destroy(struct supervisor *supervisor, uint64_t grace_ms);

/* Starts a worker in an empty slot. The command line is "sheaf", the arguments up to their NULL,
 * and "--id" with a new peer id. */
bool supervisor_start(struct supervisor *supervisor, size_t slot, const char *const *arguments,
                      struct error *error);

/* Reports one worker that has ended, and empties its slot; false when none has. */
bool supervisor_reap(struct supervisor *supervisor, struct worker_exit *out);

/* Kills a worker, which is then reaped as crashed. Does nothing for a peer that is not ours. */
void supervisor_kill(struct supervisor *supervisor, peer_id peer);
