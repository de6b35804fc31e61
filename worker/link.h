/* A worker's main loop: it loads the job that the coordinator names, feeds the engine what it is
 * granted, and reports. The protocol is described in proto/wire.proto. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "proto/transport.h"
#include "worker/engine.h"

struct link_options {
    const char *worker_name;
    struct engine_options engine;
    int stop_fd; /* the loop ends when this becomes readable */
};

/* True once it was stopped; false when the engine or the host has failed. A job that cannot be
 * loaded is no failure of the worker: the coordinator is told, and may name another. */
bool link_serve(struct transport *transport, const struct link_options *options,
                struct error *error);
