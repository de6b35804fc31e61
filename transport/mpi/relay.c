#include "transport/mpi/relay.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

struct hub {
    struct transport transport;
    struct transport *local;
    struct mpi_channel *channel;

    struct mpi_address *routes; /* every peer that was heard through another rank */
    size_t route_count;
    size_t route_capacity;

    bool is_channels_turn; /* so that a flood on one side does not starve the other */
};

static const struct mpi_address *find_route(const struct hub *hub, peer_id peer)
{
    for (size_t i = 0; i < hub->route_count; i++) {
        if (hub->routes[i].peer == peer) {
            return &hub->routes[i];
        }
    }
    return NULL;
}

static bool send_message(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct hub *hub = (struct hub *)transport;
    const struct mpi_address *route = find_route(hub, to);

    return route ? mpi_channel_send(hub->channel, *route, bytes, size)
                 : transport_send(hub->local, to, bytes, size);
}

static bool receive_relayed(struct hub *hub, peer_id *from, struct buffer *out)
{
    struct mpi_address sender;
    if (!mpi_channel_receive(hub->channel, &sender, out)) {
        return false;
    }

    if (!find_route(hub, sender.peer)) {
        hub->routes =
            memory_grow(hub->routes, &hub->route_capacity, hub->route_count + 1, sizeof sender);
        hub->routes[hub->route_count++] = sender;
    }
    *from = sender.peer;
    return true;
}

static bool receive_message(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct hub *hub = (struct hub *)transport;

    hub->is_channels_turn = !hub->is_channels_turn;
    if (hub->is_channels_turn) {
        return receive_relayed(hub, from, out) || transport_receive(hub->local, from, out);
    }
    return transport_receive(hub->local, from, out) || receive_relayed(hub, from, out);
}

/* MPI has no descriptor to wait on, so this returns early rather than sleep through a message. */
static void wait_briefly(struct transport *local, struct mpi_channel *channel,
                         struct pollfd *others, size_t other_count, uint64_t timeout_ms)
{
    uint64_t longest_ms = mpi_channel_poll(channel) ? 0 : MPI_CHANNEL_POLL_MS;
    transport_wait(local, others, other_count, size_min(timeout_ms, longest_ms));
}

static void wait_for_message(struct transport *transport, struct pollfd *others, size_t other_count,
                             uint64_t timeout_ms)
{
    struct hub *hub = (struct hub *)transport;
    wait_briefly(hub->local, hub->channel, others, other_count, timeout_ms);
}

static void close_hub(struct transport *transport)
{
    struct hub *hub = (struct hub *)transport;
    transport_close(hub->local);
    free(hub->routes);
    free(hub);
}

static enum peer_role role_of(struct transport *transport, peer_id peer)
{
    struct hub *hub = (struct hub *)transport;
    return find_route(hub, peer) ? ROLE_WORKER : transport_role(hub->local, peer);
}

static const struct transport_kind hub_kind = {
    .send = send_message,
    .receive = receive_message,
    .wait = wait_for_message,
    .close = close_hub,
    .role = role_of,
};

struct transport *mpi_relay_gather(struct transport *local, struct mpi_channel *channel)
{
    struct hub *hub = memory_allocate(1, sizeof *hub);
    *hub = (struct hub){.transport.kind = &hub_kind, .local = local, .channel = channel};
    return &hub->transport;
}

void mpi_relay_pass(struct transport *local, struct mpi_channel *channel, struct pollfd *others,
                    size_t other_count)
{
    wait_briefly(local, channel, others, other_count, MPI_CHANNEL_POLL_MS);

    struct buffer message = {0};
    for (peer_id worker; transport_receive(local, &worker, &message);) {
        struct mpi_address to = {.rank = 0, .peer = worker};
        mpi_channel_send(channel, to, message.data, message.size);
    }
    for (struct mpi_address from; mpi_channel_receive(channel, &from, &message);) {
        transport_send(local, from.peer, message.data, message.size);
    }
    buffer_free(&message);
}
