/* Worker processes on this host: starts them, signals them, and says how they ended.
 *
 * A worker is this same program, run with other arguments. Each has its own process group, so that
 * Ctrl-C reaches only its parent, and is killed by the kernel when the thread that started it ends.
 * The caller watches for SIGCHLD. Not thread-safe. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "transport/transport.h"

struct supervisor;

struct worker_exit {
    size_t slot;
    peer_id peer;
    bool crashed;   /* false when it was asked to end */
    int status;     /* with which it exited; 0 if a signal ended it */
    char text[256]; /* "worker node7:4242 was killed by signal 9 (Killed)" */
};

struct supervisor *supervisor_create(size_t slot_count);

/* Kills the workers that remain. Accepts NULL. */
void supervisor_destroy(struct supervisor *supervisor);

struct worker_launch {
    /* Up to a NULL. The command line is "sheaf", these, and "--id" with a new peer id. */
    const char *const *arguments;
    const cpu_set_t *cpus; /* to which it is bound; NULL for none */
    const char *variable;  /* "NAME=VALUE" to add to its environment; NULL for none */
};

/* Starts a worker in an empty slot. */
bool supervisor_start(struct supervisor *supervisor, size_t slot,
                      const struct worker_launch *launch, struct error *error);

/* 0 for an empty slot. */
peer_id supervisor_peer(const struct supervisor *supervisor, size_t slot);

/* Reports one worker that has ended, and empties its slot; false when none has. */
bool supervisor_reap(struct supervisor *supervisor, struct worker_exit *out);

/* Kills a worker, which is then reaped as crashed. False for a peer that is not ours. */
bool supervisor_kill(struct supervisor *supervisor, peer_id peer);

void supervisor_signal_all(const struct supervisor *supervisor, int number);
