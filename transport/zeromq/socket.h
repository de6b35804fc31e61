/* What the two ends of the ZeroMQ transport share. */
#pragma once

#include <zmq.h>

#include "transport/zeromq/zeromq.h"

enum {
    ROUTE_MARK = 'w', /* ZeroMQ reserves the routing ids that begin with a zero byte */
    ROUTE_SECRET_BYTES = 16,
    SOCKET_HANDSHAKE_MS = 10 * 1000,
    SOCKET_LINGER_MS = 250,
};

/* A peer's routing id. ZeroMQ hands an id's traffic to whoever claimed it last, whatever their key,
 * so each holds random bytes that no other peer can know. */
struct route {
    unsigned char mark;
    unsigned char peer[sizeof(peer_id)];
    unsigned char secret[ROUTE_SECRET_BYTES];
};

void socket_fill_randomly(void *bytes, size_t size);

/* Refuses an endpoint that would carry plain traffic beyond this host, unless `is_allowed`. */
bool socket_check_exposure(const struct endpoint *endpoint, bool is_allowed, const char *action,
                           struct error *error);

/* Also raises the limit on open files. */
void *socket_create_context(struct error *error);

/* Accepts NULL. */
void socket_destroy_context(void *context);

/* A socket that drops its queue when closed, and notices a dead network. NULL sets errno. */
void *socket_open(void *context, int type);

/* Accepts NULL. */
void socket_close(void *socket);

void socket_set(void *socket, int option, const void *value, size_t size);
void socket_set_number(void *socket, int option, int value);
void socket_set_key(void *socket, int option, const struct key *key);

/* Neither blocks. The frame must be initialised. */
bool socket_send(void *socket, const void *bytes, size_t size, int flags);
bool socket_receive(void *socket, zmq_msg_t *frame);

/* As transport_wait, for a message on any of one or two sockets. */
void socket_wait(void *const *sockets, size_t socket_count, struct pollfd *others,
                 size_t other_count, uint64_t timeout_ms);

struct socket_event {
    uint16_t kind; /* a ZMQ_EVENT_ */
    uint32_t value;
};

/* A socket on which the other's events arrive. NULL sets errno. Call socket_unwatch on the watched
 * socket before closing this one, or ZeroMQ's thread waits for ever to deliver the next event. */
void *socket_watch(void *context, void *socket, int events);
void socket_unwatch(void *socket);
bool socket_next_event(void *watcher, struct socket_event *out);
