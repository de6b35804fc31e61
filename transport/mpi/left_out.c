/* What takes the place of world.c and channel.c in a build without MPI, such as the wheel.
 * Several ranks are refused there before any joins, so only a process alone has a world. */
#include <sched.h>
#include <stdlib.h>

#include "transport/mpi/channel.h"
#include "transport/mpi/world.h"

bool mpi_world_can_join(void)
{
    return false;
}

struct mpi_world mpi_world_alone(void)
{
    cpu_set_t mask;
    CPU_ZERO(&mask);
    sched_getaffinity(0, sizeof mask, &mask);

    return (struct mpi_world){
        .size = 1,
        .is_one_host = true,
        .is_on_root_host = true,
        .host_ranks = 1,
        .host_cpus = (size_t)CPU_COUNT(&mask),
        .mask_ranks = 1,
    };
}

/* The rest need a world of several ranks, so reaching one is a broken invariant. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

struct mpi_world mpi_world_join(void)
{
    abort();
}

void mpi_world_broadcast(void *bytes, size_t size)
{
    abort();
}

bool mpi_world_meet(bool (*idle)(void *context), void *context)
{
    abort();
}

void mpi_world_leave(void)
{
    abort();
}

struct mpi_channel *mpi_channel_open(void)
{
    abort();
}

bool mpi_channel_send(struct mpi_channel *channel, struct mpi_address to, const void *bytes,
                      size_t size)
{
    abort();
}

bool mpi_channel_poll(struct mpi_channel *channel)
{
    abort();
}

bool mpi_channel_receive(struct mpi_channel *channel, struct mpi_address *from, struct buffer *out)
{
    abort();
}

void mpi_channel_close(struct mpi_channel *channel)
{
    abort();
}

/* NOLINTEND(misc-unused-parameters) */
