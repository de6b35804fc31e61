/* Carries whole messages between one coordinator and its peers: workers and clients.
 *
 * Sending and receiving never block. Any message may be lost, late or repeated, and the protocol
 * allows for that, so a message that cannot be queued is simply dropped. Not thread-safe. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* A worker's or client's address. It lasts for the life of one process, and is never 0. */
typedef uint64_t peer_id;

#define PEER_COORDINATOR ((peer_id)0)

enum {
    TRANSPORT_MESSAGE_BYTES = 256 << 20, /* the largest message from the coordinator */
    TRANSPORT_INBOUND_BYTES = 32 << 20,  /* the largest message to it */
    TRANSPORT_WAIT_DESCRIPTORS = 4,      /* the most that transport_wait watches */
};

/* What a peer may do, by the key that it proved to hold. */
enum peer_role {
    ROLE_NONE, /* an unknown peer, or one whose key was revoked */
    ROLE_WORKER,
    ROLE_CLIENT,
    ROLE_UNRESTRICTED, /* it came through an endpoint without keys */
};

enum {
    PEER_NAME_BYTES = 64
};

enum peer_proof {
    PROOF_NONE, /* its endpoint checks nobody */
    PROOF_USER, /* the kernel named its user */
    PROOF_KEY,  /* it holds a listed key, whose file gives the name */
};

/* Who a peer is. */
struct peer_identity {
    enum peer_proof proof;
    char name[PEER_NAME_BYTES + 1]; /* UTF-8; empty without a proof */
};

/* How a peer's end is getting on. It keeps trying in every state. */
enum connection_state {
    CONNECTION_UP,
    CONNECTION_PENDING, /* no answer yet */
    CONNECTION_ABSENT,  /* nothing listens there */
    CONNECTION_REFUSED, /* a wrong key or user: waiting is unlikely to help */
};

/* What the coordinator's end has turned away. Only the first two can fall. */
struct transport_counters {
    uint64_t client_keys; /* that are listed */
    uint64_t connections;
    uint64_t handshakes_failed;
    uint64_t connections_cut; /* for holding too much memory */
    uint64_t malformed;       /* these three count messages */
    uint64_t oversized;
    uint64_t forbidden; /* from a refused user, a revoked key, or another peer's address */
};

/* Each kind of transport has this as its first member. */
struct transport {
    const struct transport_kind *kind;
};

struct transport_kind {
    bool (*send)(struct transport *transport, peer_id to, const void *bytes, size_t size);
    bool (*receive)(struct transport *transport, peer_id *from, struct buffer *out);
    void (*wait)(struct transport *transport, struct pollfd *others, size_t other_count,
                 uint64_t timeout_ms);
    void (*close)(struct transport *transport);

    /* Optional. Without them every peer is unrestricted and nameless, the connection up, and all
     * counts 0. */
    enum peer_role (*role)(struct transport *transport, peer_id peer);
    struct peer_identity (*identity)(struct transport *transport, peer_id peer);
    enum connection_state (*state)(struct transport *transport, struct error *why);
    struct transport_counters (*counters)(struct transport *transport);
};

/* Queues a message. False when it was dropped: it is too large, the peer is unknown, or the
 * peer's queue is full. */
bool transport_send(struct transport *transport, peer_id to, const void *bytes, size_t size);

/* Replaces the contents of `out` with the next message; false when none has arrived. */
bool transport_receive(struct transport *transport, peer_id *from, struct buffer *out);

/* The role and the identity of the peer whose message has just been received. */
enum peer_role transport_role(struct transport *transport, peer_id peer);
struct peer_identity transport_identity(struct transport *transport, peer_id peer);

/* Returns once a message has arrived, one of `others` is readable (it sets their `revents`), a
 * signal was caught, or the time is up. While a connection is not up, it may return sooner. */
void transport_wait(struct transport *transport, struct pollfd *others, size_t other_count,
                    uint64_t timeout_ms);

/* Unless the connection is up, `why` gets a message for a person that names the endpoint. */
enum connection_state transport_state(struct transport *transport, struct error *why);

/* Waits until the connection is up. Fails at once when it is refused, and otherwise when the time
 * is up, with the message of transport_state. */
bool transport_await_connection(struct transport *transport, uint64_t timeout_ms,
                                struct error *error);

struct transport_counters transport_counters(struct transport *transport);

/* Gives what is still queued for a connected peer a moment to leave. Accepts NULL. */
void transport_close(struct transport *transport);
