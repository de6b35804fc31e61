#include "proto/zeromq.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "base/memory.h"

enum {
    /* High-water marks count messages for each peer, whatever their size, so they are kept low. */
    QUEUE_MESSAGES = 64,
    ADDRESS_BYTES = 1 + sizeof(peer_id),
};

struct zeromq {
    struct transport transport;
    void *context;
    void *socket;
    bool is_router;
};

/* A peer's routing id. ZeroMQ reserves those that begin with a zero byte. */
struct address {
    unsigned char bytes[ADDRESS_BYTES];
};

static struct address address_of(peer_id peer)
{
    struct address address = {{'w'}};
    memcpy(address.bytes + 1, &peer, sizeof peer);
    return address;
}

static bool send_frame(void *socket, const void *bytes, size_t size, int flags)
{
    while (zmq_send(socket, bytes, size, flags | ZMQ_DONTWAIT) < 0) {
        if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

static bool send_message(struct transport *transport, peer_id to, const void *bytes, size_t size)
{
    struct zeromq *self = (struct zeromq *)transport;

    if (self->is_router) {
        struct address address = address_of(to);
        if (!send_frame(self->socket, address.bytes, ADDRESS_BYTES, ZMQ_SNDMORE)) {
            return false;
        }
    }
    return send_frame(self->socket, bytes, size, 0);
}

static bool receive_frame(void *socket, struct buffer *out, bool *has_more)
{
    zmq_msg_t frame;
    zmq_msg_init(&frame);

    int status;
    do {
        status = zmq_msg_recv(&frame, socket, ZMQ_DONTWAIT);
    } while (status < 0 && errno == EINTR);

    buffer_truncate(out, 0);
    buffer_append(out, zmq_msg_data(&frame), zmq_msg_size(&frame));
    *has_more = zmq_msg_more(&frame);
    zmq_msg_close(&frame);
    return status >= 0;
}

/* Reads the frames of one message, and counts them; the last stays in `out`. */
static size_t receive_frames(struct zeromq *self, peer_id *from, struct buffer *out)
{
    size_t count = 0;
    *from = PEER_COORDINATOR;

    for (bool has_more = true; has_more && receive_frame(self->socket, out, &has_more); count++) {
        if (count == 0 && self->is_router && out->size == ADDRESS_BYTES && out->data[0] == 'w') {
            memcpy(from, out->data + 1, sizeof *from);
        }
    }
    return count;
}

static bool receive_message(struct transport *transport, peer_id *from, struct buffer *out)
{
    struct zeromq *self = (struct zeromq *)transport;

    /* Messages of any other shape come from a stranger, and are skipped. */
    for (;;) {
        size_t frames = receive_frames(self, from, out);
        if (frames == 0) {
            return false;
        }
        if (self->is_router ? frames == 2 && *from != PEER_COORDINATOR : frames == 1) {
            return true;
        }
    }
}

static void wait_for_message(struct transport *transport, struct pollfd *others, size_t other_count,
                             uint64_t timeout_ms)
{
    struct zeromq *self = (struct zeromq *)transport;
    zmq_pollitem_t items[TRANSPORT_WAIT_DESCRIPTORS + 1];

    for (size_t i = 0; i < other_count; i++) {
        items[i] = (zmq_pollitem_t){.fd = others[i].fd, .events = ZMQ_POLLIN};
    }
    items[other_count] = (zmq_pollitem_t){.socket = self->socket, .events = ZMQ_POLLIN};

    zmq_poll(items, (int)other_count + 1, timeout_ms < INT_MAX ? (long)timeout_ms : INT_MAX);

    for (size_t i = 0; i < other_count; i++) {
        others[i].revents = items[i].revents ? POLLIN : 0;
    }
}

static void close_transport(struct transport *transport)
{
    struct zeromq *self = (struct zeromq *)transport;

    if (self->socket) {
        zmq_close(self->socket);
    }
    while (self->context && zmq_ctx_term(self->context) != 0 && errno == EINTR) {
        /* A signal broke in. */
    }
    free(self);
}

static const struct transport_kind zeromq_kind = {
    .send = send_message,
    .receive = receive_message,
    .wait = wait_for_message,
    .close = close_transport,
};

static void set_option(struct zeromq *self, int option, const void *value, size_t size)
{
    int status = zmq_setsockopt(self->socket, option, value, size);
    assert(status == 0);
}

static void set_number(struct zeromq *self, int option, int value)
{
    set_option(self, option, &value, sizeof value);
}

static struct transport *fail(struct zeromq *self, const char *action, const char *endpoint,
                              struct error *error)
{
    error_set(error, ERROR_SYSTEM, "cannot %s %s: %s", action, endpoint, zmq_strerror(errno));
    close_transport(&self->transport);
    return NULL;
}

/* ZMQ_HEARTBEAT_* stays off: with a full receive queue, it aborts the process. */
static bool open_socket(struct zeromq *self, int type)
{
    self->transport.kind = &zeromq_kind;
    self->is_router = type == ZMQ_ROUTER;
    self->context = zmq_ctx_new();
    self->socket = self->context ? zmq_socket(self->context, type) : NULL;
    if (!self->socket) {
        return false;
    }

    int64_t largest_bytes = TRANSPORT_MESSAGE_BYTES;
    set_option(self, ZMQ_MAXMSGSIZE, &largest_bytes, sizeof largest_bytes);
    set_number(self, ZMQ_SNDHWM, QUEUE_MESSAGES);
    set_number(self, ZMQ_RCVHWM, QUEUE_MESSAGES);
    set_number(self, ZMQ_LINGER, 0);
    return true;
}

struct transport *zeromq_listen(const char *endpoint, struct error *error)
{
    struct zeromq *self = memory_allocate(1, sizeof *self);
    if (!open_socket(self, ZMQ_ROUTER)) {
        return fail(self, "open a socket for", endpoint, error);
    }

    /* Report messages that cannot be sent, and let a worker reconnect under its own address. */
    set_number(self, ZMQ_ROUTER_MANDATORY, 1);
    set_number(self, ZMQ_ROUTER_HANDOVER, 1);

    if (zmq_bind(self->socket, endpoint) != 0) {
        return fail(self, "listen on", endpoint, error);
    }
    return &self->transport;
}

struct transport *zeromq_connect(const char *endpoint, peer_id self_id, struct error *error)
{
    assert(self_id != PEER_COORDINATOR);

    struct zeromq *self = memory_allocate(1, sizeof *self);
    if (!open_socket(self, ZMQ_DEALER)) {
        return fail(self, "open a socket for", endpoint, error);
    }

    struct address address = address_of(self_id);
    set_option(self, ZMQ_ROUTING_ID, address.bytes, ADDRESS_BYTES);

    if (zmq_connect(self->socket, endpoint) != 0) {
        return fail(self, "connect to", endpoint, error);
    }
    return &self->transport;
}
