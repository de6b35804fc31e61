#include "transport/transport.h"

#include <assert.h>

#include "base/clock.h"

enum {
    CONNECTION_POLL_MS = 5
};

bool transport_send(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    size_t limit_bytes = to == PEER_COORDINATOR ? TRANSPORT_INBOUND_BYTES : TRANSPORT_MESSAGE_BYTES;
    return size <= limit_bytes && transport->kind->send(transport, to, bytes, size);
}

bool transport_receive(struct transport *transport, peer_id *from, struct buffer *out)
{
    return transport->kind->receive(transport, from, out);
}

enum peer_role transport_role(struct transport *transport, peer_id peer)
{
    return transport->kind->role ? transport->kind->role(transport, peer) : ROLE_UNRESTRICTED;
}

struct peer_identity transport_identity(struct transport *transport, peer_id peer)
{
    return transport->kind->identity ? transport->kind->identity(transport, peer)
                                     : (struct peer_identity){.proof = PROOF_NONE};
}

void transport_wait(struct transport *transport, struct pollfd *others, size_t other_count,
                    uint64_t timeout_ms)
{
    assert(other_count <= TRANSPORT_WAIT_DESCRIPTORS);
    transport->kind->wait(transport, others, other_count, timeout_ms);
}

enum connection_state transport_state(struct transport *transport, struct error *why)
{
    return transport->kind->state ? transport->kind->state(transport, why) : CONNECTION_UP;
}

bool transport_await_connection(struct transport *transport, uint64_t timeout_ms,
                                struct error *error)
{
    uint64_t start_ms = clock_now_ms();

    for (;;) {
        struct error why = {0};
        enum connection_state state = transport_state(transport, &why);
        if (state == CONNECTION_UP) {
            return true;
        }
        if (state == CONNECTION_REFUSED || clock_now_ms() - start_ms >= timeout_ms) {
            *error = why;
            return false;
        }
        clock_sleep_ms(CONNECTION_POLL_MS);
    }
}

struct transport_counters transport_counters(struct transport *transport)
{
    return transport->kind->counters ? transport->kind->counters(transport)
                                     : (struct transport_counters){0};
}

void transport_close(struct transport *transport)
{
    if (transport) {
        transport->kind->close(transport);
    }
}
