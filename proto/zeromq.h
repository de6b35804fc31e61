/* The ZeroMQ transport: the coordinator's ROUTER socket, and a DEALER socket for each worker.
 * Endpoints are ZeroMQ's, such as "ipc:///tmp/private/socket". */
#pragma once

#include "proto/transport.h"

enum {
    ZEROMQ_IPC_PATH_BYTES = 107 /* the longest path of an ipc endpoint */
};

/* Binding replaces whatever lies at an ipc path, so give one inside a private folder. */
struct transport *zeromq_listen(const char *endpoint, struct error *error);

/* Succeeds even while nothing listens there, and reconnects whenever it has to. */
struct transport *zeromq_connect(const char *endpoint, peer_id self_id, struct error *error);
