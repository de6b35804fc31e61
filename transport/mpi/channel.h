/* Messages between ranks over MPI itself, each labelled with the worker that it is from or for.
 *
 * Like a transport, it never blocks and drops what it cannot queue. Messages move only during its
 * calls, so poll it every MPI_CHANNEL_POLL_MS. For the thread that joined the MPI world. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "transport/transport.h"

enum {
    MPI_CHANNEL_POLL_MS = 2
};

struct mpi_address {
    size_t rank;
    peer_id peer;
};

struct mpi_channel;

struct mpi_channel *mpi_channel_open(void);

/* False when too many messages for that rank are still under way. */
bool mpi_channel_send(struct mpi_channel *channel, struct mpi_address to, const void *bytes,
                      size_t size);

/* Whether a message is ready to be received. */
bool mpi_channel_poll(struct mpi_channel *channel);

/* Replaces the contents of `out` with the next message; false when none has arrived. */
bool mpi_channel_receive(struct mpi_channel *channel, struct mpi_address *from, struct buffer *out);

/* Every rank calls it. Messages under way are received and dropped, as MPI cannot end before. */
void mpi_channel_close(struct mpi_channel *channel);
