/* The MPI transport. Workers are not ranks, so that one can die without ending the rest: each talks
 * to a private socket of its rank, and the rank relays between that and rank 0. */
#pragma once

#include <poll.h>
#include <stddef.h>

#include "transport/mpi/channel.h"
#include "transport/transport.h"

/* Rank 0's end: one transport for the peers of `local`, which it takes over, and for those behind
 * the other ranks. It borrows the channel. */
struct transport *mpi_relay_gather(struct transport *local, struct mpi_channel *channel);

/* Another rank's end: waits as transport_wait does, but only for a moment, and then passes on what
 * has arrived from either side. */
void mpi_relay_pass(struct transport *local, struct mpi_channel *channel, struct pollfd *others,
                    size_t other_count);
