/* The ZeroMQ transport: the coordinator's ROUTER socket, and a DEALER socket for each peer.
 * transport/endpoint.h says how endpoints are written.
 *
 * With keys, traffic is encrypted by CURVE and only listed keys get in. Without them, an endpoint
 * that is neither loopback nor ipc is refused, before any socket is opened, unless `is_insecure`.
 * On loopback and ipc without keys, each end checks which user holds the other, for each
 * connection. Both ends raise the process's limit on open files as far as they may. */
#pragma once

#include "transport/endpoint.h"
#include "transport/keys.h"
#include "transport/transport.h"

/* Is told of a user or key that was turned away, as often as the log is, on another thread. */
struct refusal_listener {
    void (*hear)(void *context, const struct peer_identity *peer,
                 const char *message); /* or NULL */
    void *context;
};

struct listen_options {
    /* Port 0 takes any free port. An ipc path may hold nothing but a dead socket. May be NULL. */
    const char *endpoint;
    const struct server_keys *keys; /* copied; NULL for none */
    bool is_insecure;

    /* Whose members get in beside this user and root, or with keys may open an ipc path. A name or
     * a number; NULL for none. It is an error on an endpoint where it would mean nothing. */
    const char *group;

    /* An ipc endpoint in a private folder, which never asks for keys. May be NULL. */
    const char *private_endpoint;

    struct refusal_listener on_refusal;
};

/* Logs "listening on ENDPOINT", as it was bound, unless there is only a private one. */
struct transport *zeromq_listen(const struct listen_options *options, struct error *error);

/* `endpoint` as it was bound, such as "tcp://127.0.0.1:40123"; NULL if there was none. */
const char *zeromq_bound_endpoint(const struct transport *listener);

/* Endpoints at which other hosts may find it, as connect_options takes them: the bound one, or for
 * 0.0.0.0 and [::] one for each interface that is up, with loopback last. To free(). */
char *zeromq_reachable_endpoints(const struct transport *listener);

struct connect_options {
    /* One endpoint, or several of one coordinator with commas between them, tried in turn. */
    const char *endpoints;
    const struct peer_keys *keys; /* copied; NULL for none */
    bool is_insecure;

    /* A user whose daemon to trust, beside this user, root and the system service's; NULL for none.
     * It is an error where no owner is checked. */
    const char *daemon_user;

    peer_id id; /* 0 takes a random one */
};

/* Succeeds even while nothing listens there, and reconnects whenever it has to. Where the owner is
 * checked, messages leave only once a later call on the transport has found the connection up. */
struct transport *zeromq_connect(const struct connect_options *options, struct error *error);

/* An id that no other peer has. */
peer_id zeromq_random_id(void);
