#include "proto/transport.h"

#include <assert.h>

bool transport_send(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    return size <= TRANSPORT_MESSAGE_BYTES && transport->kind->send(transport, to, bytes, size);
}

bool transport_receive(struct transport *transport, peer_id *from, struct buffer *out)
{
    return transport->kind->receive(transport, from, out);
}

void transport_wait(struct transport *transport, struct pollfd *others, size_t other_count,
                    uint64_t timeout_ms)
{
    assert(other_count <= TRANSPORT_WAIT_DESCRIPTORS);
    transport->kind->wait(transport, others, other_count, timeout_ms);
}

void transport_close(struct transport *transport)
{
    if (transport) {
        transport->kind->close(transport);
    }
}
