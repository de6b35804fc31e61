/* A worker's main loop: it loads the job that the coordinator names, feeds the engine what it is
 * granted, and reports. The protocol is described in proto/wire.proto. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "engine/engine.h"
#include "transport/transport.h"

struct model_roots;

struct worker_loop_options {
    const char *worker_name;
    const char *tags; /* with commas between them; may be NULL */
    uint64_t slot;    /* which the workers that replace this one keep; 0 for none */
    struct engine_options engine;
    bool is_quiet; /* it does not log its refusals, since its coordinator shares its log */

    /* Where a job's model folders may lie; NULL for anywhere. Borrowed. */
    const struct model_roots *model_roots;

    /* The loop ends when `stop_fd` becomes readable. With `drains_on_stop` it instead reads one
     * byte from it and drains, and only a second one ends the loop at once. */
    int stop_fd;
    bool drains_on_stop;

    /* The worker that this one replaces, if that crashed, and how; else 0. The loop reports it, so
     * a supervisor needs no connection of its own. */
    peer_id crashed_peer;
    const char *crash_text;

    bool follows_backend_failure; /* the worker that it replaces ended with ERROR_BACKEND */
};

/* Waits for a coordinator for as long as it takes, and outlives its restarts. A job that cannot be
 * loaded is no failure of the worker: the coordinator is told, and may name another.
 *
 * True once it was stopped, or has drained (also at the coordinator's request): start no other.
 * False with ERROR_BAD_INPUT when the coordinator speaks another version, or knows the key as a
 * client's: start no other either.
 * Otherwise false is a crash: the backend (ERROR_BACKEND) or the host has failed, or the engine was
 * found stuck. A stuck engine's thread still runs, so the caller must exit. */
bool worker_loop_serve(struct transport *transport, const struct worker_loop_options *options,
                       struct error *error);
