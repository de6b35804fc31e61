/* The daemon: a durable queue of jobs, served to workers and clients over one transport.
 *
 *     while (no signal)
 *         service_step(service, signal_fd);
 *
 * A step never waits for a disk. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "daemon/service/audit.h"
#include "daemon/service/loop_calls.h"
#include "daemon/service/queue.h"
#include "daemon/service/state.h"
#include "job/models/model_roots.h"
#include "transport/transport.h"

/* What it points to is borrowed. */
struct service_options {
    const struct state *state;
    struct transport *transport;
    const struct model_roots *roots;
    const char *plugin_folder;     /* NULL allows no plug-ins */
    struct loop_calls *loop_calls; /* from other threads; may be NULL */
    const struct team *team;
    struct audit *audit; /* may be NULL */

    uint64_t lease_ms; /* these two as in dispatcher_options */
    uint64_t slice_ms;
    uint64_t upload_seconds; /* how long an upload is kept after it last grew */
};

struct service;

/* Takes up every job of the state folder. */
struct service *service_create(const struct service_options *options, struct error *error);

/* Waits a moment for work, or for `other_fd` to become readable, and does what there is. */
void service_step(struct service *service, int other_fd);

const struct queue *service_queue(const struct service *service);

/* Commits every job. False if a thread is still at work, as on a download: then end the process
 * without releasing what the service borrows. Accepts NULL. */
bool service_destroy(struct service *service);
