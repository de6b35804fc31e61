/* Starting a worker process, `sheaf child`, whose flags cli/commands/child.c reads. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "cluster/network.h"
#include "engine/engine.h"
#include "job/models/model_roots.h"
#include "worker/supervisor.h"

/* A child exits with 0 once it has drained. Any other status but these is a crash. */
enum {
    CHILD_BAD_INPUT = 2, /* a replacement would fail in the same way */
    CHILD_BACKEND_FAILED = 4,
};

/* How a child reaches its coordinator, and what it may open for it. All is borrowed. */
struct child_route {
    struct network_options network;
    const struct peer_keys *session_keys;  /* instead of a folder of keys; may be NULL */
    const struct model_roots *model_roots; /* NULL allows any folder */
    const char *tags;                      /* as in struct worker_loop_options */
};

struct child_options {
    const struct child_route *route;
    uint64_t slot; /* random, and the same as its predecessor's */
    struct engine_options engine;
    const cpu_set_t *cpus;           /* NULL leaves it unbound */
    const struct worker_exit *crash; /* of its predecessor, for it to report; or NULL */
    bool follows_backend_failure;
    bool is_quiet; /* as in struct worker_loop_options */
};

bool child_start(struct supervisor *supervisor, size_t slot, const struct child_options *options,
                 struct error *error);
