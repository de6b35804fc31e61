/* A message is its payload followed by the peer id. Sends are synchronous: one is complete only
 * when it is being received, so a busy rank 0 holds its senders back instead of buffering for them,
 * and a rank can tell when nothing of its own is under way. Closing rests on that: it is the
 * non-blocking consensus of Hoefler, Siebert and Lumsdaine (2010). */
#include "transport/mpi/channel.h"

#include <assert.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "transport/mpi/world.h"

enum {
    TAG = 1,
    SENDS_PER_RANK = 64,
    /* Several at once, so that a large message from a slow rank holds up no other. */
    MOST_RECEIVES = 16,
};

struct transfer {
    MPI_Request request;
    size_t rank;
    struct buffer bytes;
};

/* Oldest first. */
struct transfers {
    struct transfer *items;
    size_t count;
    size_t capacity;
};

struct mpi_channel {
    struct transfers sends;
    struct transfers receives;
};

static struct transfer *add_transfer(struct transfers *list, size_t rank)
{
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count] = (struct transfer){.rank = rank};
    return &list->items[list->count++];
}

/* Stays true once it is, since MPI counts the null request that it leaves as complete. */
static bool is_complete(struct transfer *transfer)
{
    int flag;
    MPI_Test(&transfer->request, &flag, MPI_STATUS_IGNORE);
    return flag;
}

static void forget_complete_sends(struct transfers *sends)
{
    size_t kept = 0;
    for (size_t i = 0; i < sends->count; i++) {
        if (is_complete(&sends->items[i])) {
            buffer_free(&sends->items[i].bytes);
        } else {
            sends->items[kept++] = sends->items[i];
        }
    }
    sends->count = kept;
}

static void start_receives(struct transfers *receives)
{
    while (receives->count < MOST_RECEIVES) {
        int has_arrived;
        MPI_Message message;
        MPI_Status status;
        MPI_Improbe(MPI_ANY_SOURCE, TAG, MPI_COMM_WORLD, &has_arrived, &message, &status);
        if (!has_arrived) {
            return;
        }

        int size;
        MPI_Get_count(&status, MPI_BYTE, &size);
        struct transfer *transfer = add_transfer(receives, (size_t)status.MPI_SOURCE);
        char *room = buffer_extend(&transfer->bytes, (size_t)size);
        MPI_Imrecv(room, size, MPI_BYTE, &message, &transfer->request);
    }
}

/* NULL when none is complete. */
static struct transfer *find_received(struct mpi_channel *channel)
{
    start_receives(&channel->receives);

    for (size_t i = 0; i < channel->receives.count; i++) {
        if (is_complete(&channel->receives.items[i])) {
            return &channel->receives.items[i];
        }
    }
    return NULL;
}

struct mpi_channel *mpi_channel_open(void)
{
    return memory_allocate(1, sizeof(struct mpi_channel));
}

bool mpi_channel_send(struct mpi_channel *channel, struct mpi_address to, const void *bytes,
                      size_t size)
{
    assert(size <= TRANSPORT_MESSAGE_BYTES);
    forget_complete_sends(&channel->sends);

    size_t under_way = 0;
    for (size_t i = 0; i < channel->sends.count; i++) {
        under_way += channel->sends.items[i].rank == to.rank;
    }
    if (under_way >= SENDS_PER_RANK) {
        return false;
    }

    struct transfer *transfer = add_transfer(&channel->sends, to.rank);
    buffer_append(&transfer->bytes, bytes, size);
    buffer_append(&transfer->bytes, &to.peer, sizeof to.peer);
    MPI_Issend(transfer->bytes.data, (int)transfer->bytes.size, MPI_BYTE, (int)to.rank, TAG,
               MPI_COMM_WORLD, &transfer->request);
    return true;
}

bool mpi_channel_poll(struct mpi_channel *channel)
{
    forget_complete_sends(&channel->sends);
    return find_received(channel) != NULL;
}

bool mpi_channel_receive(struct mpi_channel *channel, struct mpi_address *from, struct buffer *out)
{
    struct transfer *transfer = find_received(channel);
    if (!transfer) {
        return false;
    }

    buffer_free(out);
    *out = transfer->bytes;
    from->rank = transfer->rank;

    assert(out->size >= sizeof from->peer);
    size_t payload_bytes = out->size - sizeof from->peer;
    memcpy(&from->peer, out->data + payload_bytes, sizeof from->peer);
    buffer_truncate(out, payload_bytes);

    struct transfers *receives = &channel->receives;
    receives->count--;
    size_t later = receives->count - (size_t)(transfer - receives->items);
    memmove(transfer, transfer + 1, later * sizeof *transfer);
    return true;
}

static bool drop_received(void *context)
{
    struct mpi_channel *channel = context;
    struct buffer dropped = {0};

    for (struct mpi_address from; mpi_channel_receive(channel, &from, &dropped);) {
        /* Nobody wants it any more. */
    }
    buffer_free(&dropped);
    forget_complete_sends(&channel->sends);
    clock_sleep_ms(MPI_CHANNEL_POLL_MS);
    return true;
}

void mpi_channel_close(struct mpi_channel *channel)
{
    while (channel->sends.count > 0) {
        drop_received(channel);
    }
    mpi_world_meet(drop_received, channel);
    while (channel->receives.count > 0) {
        drop_received(channel);
    }

    free(channel->sends.items);
    free(channel->receives.items);
    free(channel);
}
